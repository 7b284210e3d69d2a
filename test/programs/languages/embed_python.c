// embed_python RANK: that rank hangs in Python code that it runs itself, and the others wait for it.
#include <mpi.h>
#include <stdlib.h>

// So that Python's headers are not needed.
void Py_Initialize(void);
int PyRun_SimpleString(const char* source);

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Py_Initialize();
    if (rank == atoi(argv[1])) PyRun_SimpleString("import time\ndef plot():\n    time.sleep(1000)\nplot()");
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
