add_executable(kernel_benchmark kernels/layers.cpp kernels/main.cpp)
target_link_libraries(kernel_benchmark PRIVATE penlight_kernels)
penlight_optimize(kernel_benchmark -O1)
