profcore_library(http LINK base $<$<PLATFORM_ID:Windows>:ws2_32>)
