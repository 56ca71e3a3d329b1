profcore_library(calltree LINK base $<$<NOT:$<PLATFORM_ID:Windows,Darwin>>:m>)
