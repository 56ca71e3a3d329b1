file(GLOB assets CONFIGURE_DEPENDS assets/*)
add_custom_command(OUTPUT assets.c DEPENDS embed.cmake ${assets} COMMENT "Embedding the report's files" VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/assets -DOUTPUT=assets.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
profcore_library(flamegraph
  SOURCES flamegraph.c gone.c html.c names.c rows.c sources.c svg.c tree.c waits.c ${CMAKE_CURRENT_BINARY_DIR}/assets.c
  LINK calltree json listing base)
