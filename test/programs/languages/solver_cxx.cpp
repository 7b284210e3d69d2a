// solver_cxx RANK 0 absent|mismatch: that rank blocks in an inlined standard header, or calls a barrier.
#include <mpi.h>

#include <mutex>
#include <string>
#include <vector>

namespace solver {

class Mesh {
public:
    [[gnu::noinline]] void wait_for_licence() {
        const std::lock_guard held(licence_);
        const std::lock_guard held_twice(licence_);
    }

    [[gnu::noinline]] void step(const std::string& fault) {
        if (fault == "absent") {
            wait_for_licence();
        } else if (fault == "mismatch") {
            MPI_Barrier(MPI_COMM_WORLD);
        }
        MPI_Allreduce(MPI_IN_PLACE, &cells_, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        ++cells_;
    }

private:
    std::mutex licence_;
    int cells_ = 1;
};

}  // namespace solver

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv, argv + argc);
    MPI_Init(nullptr, nullptr);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    solver::Mesh mesh;
    mesh.step("");
    mesh.step(std::to_string(rank) == arguments[1] ? arguments[3] : "");
    return MPI_Finalize();
}
