# The extension module penlight._native.

penlight_require(nanobind)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS native/arrays.cpp native/bindings.cpp)
target_link_libraries(_native PRIVATE penlight::complete)

# Links to the sources make the build folder's python/ importable, with edits seen at once.
set(package ${CMAKE_CURRENT_BINARY_DIR}/penlight)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/penlight penlight/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/penlight/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
