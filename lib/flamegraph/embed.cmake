# Usage: cmake -DFOLDER=DIR -DOUTPUT=FILE.c -P embed.cmake
# Makes each file NAME.EXT below the text asset_NAME_EXT. CMake does it alone, so cross builds can too.
cmake_minimum_required(VERSION 3.20)

# A report is one file, so a script is joined with what it imports. All modules then share one scope.
function(append_with_imports name)
  list(APPEND included ${name})
  file(READ ${FOLDER}/${name} own)
  string(REGEX MATCHALL "from \"\\./[a-z_]+\\.js\";" imports "${own}")
  string(REGEX MATCHALL "[a-z_]+\\.js" imports "${imports}")
  foreach(import ${imports})
    if(NOT import IN_LIST included)
      append_with_imports(${import})
    endif()
  endforeach()
  string(REGEX REPLACE "\nimport [^\n]*" "" own "${own}")
  string(REPLACE "\nexport " "\n" own "${own}")
  string(REPLACE "]]>" "]] >" own "${own}") # would end an SVG's script
  set(text "${text}${own}" PARENT_SCOPE)
  set(included ${included} PARENT_SCOPE)
endfunction()

set(code "#include \"flamegraph/internal.h\"\n")
foreach(name page.html page.css page.js image.css image.js)
  set(text "")
  set(included "")
  append_with_imports(${name})
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  string(REPLACE "'\\x0a'," "'\\n',\n" bytes "${bytes}")
  string(MAKE_C_IDENTIFIER asset_${name} symbol)
  string(APPEND code "const char ${symbol}[] = {\n${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
