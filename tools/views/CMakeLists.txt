tally_tool_layer(views tool_formats tool_symbols)
foreach(kind html css js)
  tally_embed(tool_views page_${kind} ${CMAKE_CURRENT_SOURCE_DIR}/page/page.${kind})
endforeach()
