# zig cannot link with -bundle, and a dynamic library loads in the same way.
set(CMAKE_SHARED_MODULE_CREATE_C_FLAGS -shared)
