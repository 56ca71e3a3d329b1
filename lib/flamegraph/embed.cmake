# Usage: cmake -DFOLDER=DIR -DOUTPUT=FILE.c -P embed.cmake
# Makes each file NAME.EXT in FOLDER the text asset_NAME_EXT. CMake does it alone, so cross builds can too.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
set(code "#include \"flamegraph/internal.h\"\n")
foreach(name ${names})
  file(READ ${FOLDER}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(REPLACE "'\\x0a'," "'\\n',\n" bytes "${bytes}")
  string(MAKE_C_IDENTIFIER asset_${name} symbol)
  string(APPEND code "const char ${symbol}[] = {\n${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
