"""A launcher that nobody knows: WAY COUNT SCRIPT ARGUMENTS. It tells its children their places, or only forks."""
import os
import runpy
import subprocess
import sys

way, count, *script = sys.argv[1:]
children = []
for rank in range(int(count)):
    place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": count}
    if way == "exec":
        children.append(subprocess.Popen([sys.executable, *script], env={**os.environ, **place}).pid)
    elif child := os.fork():
        children.append(child)
    else:
        os.environ.update(place)
        sys.argv = script
        runpy.run_path(script[0], run_name="__main__")
        sys.exit()
sys.exit(any([os.waitpid(child, 0)[1] for child in children]))
