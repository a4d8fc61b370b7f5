#include "layers.h"

#include "core/error.h"
#include "kernels/convolution/convolution.h"
#include "kernels/products/matmul.h"

namespace penlight::benchmarks {
namespace {

using namespace kernels;

/// A batch of products of dense matrices, either of which may be stored by columns.
Pass product(int64_t batch, int64_t m, int64_t n, int64_t k, bool a_by_columns, bool b_by_columns) {
  const MatmulProblem problem = {
      .batch = {batch},
      .m = m,
      .n = n,
      .k = k,
      .a_strides = a_by_columns ? Strides{m * k, 1, m} : Strides{m * k, k, 1},
      .b_strides = b_by_columns ? Strides{k * n, 1, k} : Strides{k * n, n, 1}};
  return {[problem](int threads) { return make_matmul(problem, threads); },
          {batch * m * k, batch * k * n, batch * m * n}};
}

class Catalogue {
 public:
  std::vector<Layer> layers;

  void begin(const char* model) { model_ = model; }

  /// y = x W', dx = dy W and dW = dy' x: the three orientations of a product.
  Layer& linear(int64_t rows, int64_t in, int64_t out, int count = 1, int64_t batch = 1) {
    return layers.emplace_back(Layer{
        model_,
        text(batch > 1 ? text(batch, " of ") : "", rows, " rows, ", in, " to ", out),
        count,
        2.0 * static_cast<double>(batch * rows * in * out),
        {product(batch, rows, out, in, false, true), product(batch, rows, in, out, false, false),
         product(batch, out, in, rows, true, false)}});
  }

  /// Images and windows are square.
  struct Convolution {
    int64_t images, side, in, out, size;
    int64_t stride = 1;
    int64_t padding = size / 2;
    int64_t groups = 1;
  };

  Layer& convolution(const Convolution& c, int count = 1) {
    const int64_t side = (c.side + 2 * c.padding - c.size) / c.stride + 1;
    const ConvolutionProblem problem = {
        .input = {c.images, c.side, c.side, c.in},
        .output = {c.images, side, side, c.out},
        .window = {{c.size, c.size}, {c.stride, c.stride}, {c.padding, c.padding}},
        .groups = c.groups};
    const auto bound = [&](kernels::Pass pass) {
      return [problem, pass](int threads) { return make_convolution(problem, pass, threads); };
    };
    const int64_t x = element_count(problem.input);
    const int64_t w = c.size * c.size * c.in / c.groups * c.out;
    const int64_t y = element_count(problem.output);
    return layers.emplace_back(
        Layer{model_,
              text(c.side, "x", c.side, ", ", c.in, " to ", c.out, ", ", c.size, "x", c.size, "/",
                   c.stride, c.groups > 1 ? " depthwise" : ""),
              count,
              2.0 * static_cast<double>(w * c.images * side * side),
              {{{bound(kernels::Pass::forward), {x, w, y}},
                {bound(kernels::Pass::input_gradient), {y, w, x}},
                {bound(kernels::Pass::filter_gradient), {x, y, w}}}}});
  }

 private:
  std::string model_;
};

void first(Layer& layer) { layer.passes[1] = {}; }
void frozen(Layer& layer) { layer.passes[2] = {}; }

void add_resnet18(Catalogue& list, int64_t images, int64_t side) {
  first(list.convolution({images, side, 3, 64, 7, 2}));
  side /= 4;
  list.convolution({images, side, 64, 64, 3}, 4);
  for (int64_t channels = 64; channels < 512; channels *= 2, side /= 2) {
    list.convolution({images, side, channels, 2 * channels, 3, 2});
    list.convolution({images, side, channels, 2 * channels, 1, 2});
    list.convolution({images, side / 2, 2 * channels, 2 * channels, 3}, 3);
  }
}

void add_mobilenet_v2(Catalogue& list, int64_t images, int64_t side) {
  first(list.convolution({images, side, 3, 32, 3, 2}));
  side /= 2;
  list.convolution({images, side, 32, 32, 3, 1, 1, 32});
  list.convolution({images, side, 32, 16, 1});
  int64_t in = 16;
  const auto add_block = [&](int64_t out, int64_t stride, int count) {
    list.convolution({images, side, in, 6 * in, 1}, count);
    list.convolution({images, side, 6 * in, 6 * in, 3, stride, 1, 6 * in}, count);
    side /= stride;
    list.convolution({images, side, 6 * in, out, 1}, count);
    in = out;
  };
  const int stages[][3] = {{24, 2, 2}, {32, 2, 3},  {64, 2, 4},
                           {96, 1, 3}, {160, 2, 3}, {320, 1, 1}};
  for (const auto& [out, stride, blocks] : stages) {
    add_block(out, stride, 1);
    if (blocks > 1) add_block(out, 1, blocks - 1);
  }
  list.convolution({images, side, 320, 1280, 1});
}

void add_language_models(Catalogue& list) {
  list.begin("tiny_llama");
  list.linear(256, 256, 256, 8);
  list.linear(256, 256, 688, 4);
  list.linear(256, 688, 256, 2);
  list.linear(64, 64, 64, 4, 16);
  list.linear(256, 256, 4096);

  list.begin("lora_135m");
  frozen(list.linear(256, 576, 576, 60));
  frozen(list.linear(256, 576, 192, 60));
  frozen(list.linear(256, 576, 1536, 60));
  frozen(list.linear(256, 1536, 576, 30));
  list.linear(256, 576, 8, 60);
  list.linear(256, 8, 576, 30);
  list.linear(256, 8, 192, 30);
  list.linear(256, 64, 256, 60, 9);
  frozen(list.linear(256, 576, 49152));
}

}  // namespace

std::vector<Layer> all_layers() {
  Catalogue list;
  list.begin("square");
  for (const int64_t size : {512, 1000, 1024, 2048}) list.linear(size, size, size);

  list.begin("few_rows");
  for (const int64_t rows : {1, 4, 16}) list.linear(rows, 1024, 1024);

  list.begin("mlp");
  first(list.linear(64, 784, 256));
  list.linear(64, 256, 128);
  list.linear(64, 128, 10);

  list.begin("mnist_cnn");
  first(list.convolution({64, 28, 1, 10, 5, 1, 0}));
  list.convolution({64, 12, 10, 20, 5, 1, 0});
  list.linear(64, 320, 50);
  list.linear(64, 50, 10);

  list.begin("mobilenet_v2");
  add_mobilenet_v2(list, 8, 96);
  list.begin("resnet18");
  add_resnet18(list, 8, 96);
  list.begin("mobilenet_224");
  add_mobilenet_v2(list, 1, 224);
  list.begin("resnet_224");
  add_resnet18(list, 1, 224);
  add_language_models(list);
  return list.layers;
}

}  // namespace penlight::benchmarks
