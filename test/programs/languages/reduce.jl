# MPI from Julia's generated code, with the arguments CULPRIT TURN.
using Libdl
const library = ENV["MPI_LIBRARY"]
const handle = dlopen(library, RTLD_LAZY | RTLD_GLOBAL)
const world, int, sum_of = (dlsym(handle, name) for name in (:ompi_mpi_comm_world, :ompi_mpi_int, :ompi_mpi_op_sum))

function main()
    rank = Ref{Cint}(0)
    ccall((:MPI_Init, library), Cint, (Ptr{Cvoid}, Ptr{Cvoid}), C_NULL, C_NULL)
    ccall((:MPI_Comm_rank, library), Cint, (Ptr{Cvoid}, Ref{Cint}), world, rank)
    for step in 1:80
        turn = rank[] == parse(Int, ARGS[1]) && step == 5 ? ARGS[2] : ""
        turn == "barrier" && ccall((:MPI_Barrier, library), Cint, (Ptr{Cvoid},), world)
        sleep(turn == "sleep" ? 3600 : 0.1)
        ccall((:MPI_Allreduce, library), Cint, (Ref{Cint}, Ref{Cint}, Cint, Ptr{Cvoid}, Ptr{Cvoid}, Ptr{Cvoid}),
              1, Ref{Cint}(0), 1, int, sum_of, world)
    end
    ccall((:MPI_Finalize, library), Cint, ())
end

main()
