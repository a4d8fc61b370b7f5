# The JNI bindings, which become a part of the shared library.

penlight_require(jni)
penlight_glob(sources ${CMAKE_CURRENT_SOURCE_DIR}/jni/*.cpp)
add_library(penlight_jni OBJECT ${sources})
target_link_libraries(penlight_jni PRIVATE penlight::static penlight::jni)
penlight_optimize(penlight_jni -Os)
target_sources(penlight PRIVATE $<TARGET_OBJECTS:penlight_jni>)
