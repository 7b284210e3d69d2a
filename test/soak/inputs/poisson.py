"""poisson.py SECONDS: solves a Poisson problem with PETSc's conjugate gradients, again and again."""
import sys
import time

from petsc4py import PETSc

SIZE = 20000

matrix = PETSc.Mat().createAIJ(SIZE, nnz=(3, 1))
for row in range(*matrix.getOwnershipRange()):
    columns = range(max(row - 1, 0), min(row + 2, SIZE))
    matrix.setValues(row, columns, [2 if column == row else -1 for column in columns])
matrix.assemble()
solution, load = matrix.createVecs()
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setType("cg")
solver.setTolerances(max_it=10)

# The ranks agree on the time through a vector, so that all stop in the same round.
clock = load.duplicate()
start = time.monotonic()
while clock.max()[1] < float(sys.argv[1]):
    load.setRandom()
    solver.solve(load, solution)
    clock.set(time.monotonic() - start)
PETSc.Sys.Print(f"the residual is {solver.getResidualNorm():.3g}")
