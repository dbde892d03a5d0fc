tally_tool_layer(model tool_common)
