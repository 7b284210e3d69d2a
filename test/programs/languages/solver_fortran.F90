! solver_fortran RANK 0 absent|mismatch: that rank sleeps, or calls a barrier, in place of an allreduce.
! -DUSE_MPI or -DUSE_MPI_F08 chooses the binding; without either it is mpif.h.
module solver
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
  include 'mpif.h'
#endif
contains
  subroutine wait_for_licence()
    do
      call sleep(3600)
    end do
  end subroutine

  subroutine step(fault)
    character(*), intent(in) :: fault
    integer :: one, total, error
    one = 1
    if (fault == 'absent') call wait_for_licence()
    if (fault == 'mismatch') call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Allreduce(one, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end subroutine
end module

program main
  use solver
  implicit none
  character(16) :: word, fault
  integer :: rank, chosen, error

  call get_command_argument(1, word)
  read (word, *) chosen
  call get_command_argument(3, fault)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank /= chosen) fault = ''
  call step('')
  call step(fault)
  call MPI_Finalize(error)
end program
