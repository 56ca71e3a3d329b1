# The core's program.
