#include "language/examples.h"

#include <algorithm>
#include <bit>
#include <map>

namespace penlight::language {
namespace {

constexpr int64_t kShortestLength = 16;
/// A part has at most this many tokens, unless one example has more. Products gain little from more
/// rows, and a step's memory grows with them.
constexpr int64_t kTokensPerPart = 128;

/// The next of 16, 32, 48, 64, 96, 128, 192, ...
int64_t padded_length(size_t length, int64_t context) {
  const auto step = std::max(kShortestLength, static_cast<int64_t>(std::bit_floor(length) / 2));
  return std::min(round_up(static_cast<int64_t>(length), step), context);
}

Example text_example(const LanguageModel& model, const Conversation& plain) {
  const std::vector<TokenId> ids = model.encode(plain, /*add_generation_prompt=*/false);
  return {.ids = {ids.begin(), ids.end()}, .labels = {ids.begin(), ids.end()}};
}

/// A token counts if any of it lies within an answer.
Example chat_example(const LanguageModel& model, const Conversation& messages) {
  const RenderedChat chat = model.chat_format().render(messages, /*add_generation_prompt=*/false);
  const auto [ids, ranges] = model.tokenizer()->encode_with_ranges(
      chat.text, {.add_special_tokens = false, .literal = chat.contents});
  Example example{.ids = {ids.begin(), ids.end()}};
  auto answer = chat.answers.begin();
  for (size_t i = 0; i < ids.size(); ++i) {
    while (answer != chat.answers.end() && answer->end <= ranges[i].begin) ++answer;
    const bool counts = answer != chat.answers.end() && ranges[i].end > answer->begin;
    example.labels.push_back(counts ? ids[i] : kIgnoredLabel);
  }
  return example;
}

/// Padding goes on the right, where no token that counts can attend to it.
Part make_part(std::span<const Example> examples, int64_t length, int64_t counted_in_batch) {
  Part part{.shape = {std::ssize(examples), length},
            .counted = static_cast<float>(counted_in_batch)};
  for (const Example& example : examples) {
    const size_t end = part.ids.size() + static_cast<size_t>(length);
    part.ids.insert(part.ids.end(), example.ids.begin(), example.ids.end());
    part.ids.resize(end, 0);
    part.labels.insert(part.labels.end(), example.labels.begin(), example.labels.end());
    part.labels.resize(end, kIgnoredLabel);
  }
  return part;
}

}  // namespace

Example make_example(const LanguageModel& model, const Conversation& conversation) {
  const bool is_plain = is_plain_text(conversation);
  Example example =
      is_plain ? text_example(model, conversation) : chat_example(model, conversation);
  require(std::ssize(example.ids) <= model.context(), kInvalid, "it is too long: it has ",
          example.ids.size(), " tokens, and the context is ", model.context(),
          "; split it, or load the model with a larger context");
  if (!example.labels.empty()) example.labels[0] = kIgnoredLabel;
  example.counted = std::ssize(example.labels) - std::ranges::count(example.labels, kIgnoredLabel);
  require(example.counted > 0, kInvalid, "no token counts for the loss: ",
          is_plain ? "a text needs at least two tokens"
                   : "a conversation needs a message of the assistant's");
  return example;
}

namespace {

Example numbered_example(const LanguageModel& model, std::span<const Conversation> batch,
                         size_t i) try {
  return make_example(model, batch[i]);
} catch (const Failure& failure) {
  throw failure.within(text("example ", i));
}

}  // namespace

std::vector<Part> make_lone_parts(const LanguageModel& model, std::span<const Conversation> batch) {
  std::vector<Part> parts;
  for (size_t i = 0; i < batch.size(); ++i) {
    const Example example = numbered_example(model, batch, i);
    parts.push_back(make_part({&example, 1}, padded_length(example.ids.size(), model.context()),
                              example.counted));
  }
  return parts;
}

std::vector<Part> make_parts(const LanguageModel& model, std::span<const Conversation> batch) {
  require(!batch.empty(), kInvalid, "there are no examples");
  std::map<int64_t, std::vector<Example>> by_length;
  int64_t counted = 0;
  for (size_t i = 0; i < batch.size(); ++i) {
    Example example = numbered_example(model, batch, i);
    counted += example.counted;
    by_length[padded_length(example.ids.size(), model.context())].push_back(std::move(example));
  }
  std::vector<Part> parts;
  for (const auto& [length, examples] : by_length) {
    const auto most_rows = static_cast<size_t>(std::max<int64_t>(kTokensPerPart / length, 1));
    for (std::span rest = examples; !rest.empty();) {
      const size_t rows = std::bit_floor(std::min(most_rows, rest.size()));
      parts.push_back(make_part(rest.first(rows), length, counted));
      rest = rest.subspan(rows);
    }
  }
  return parts;
}

runtime::Outputs PartLoss::outputs_of(const runtime::Executable& executable) const {
  const std::vector<plan::Output>& outputs = executable.plan.outputs;
  require(outputs.size() == 1 && outputs[0].type.dtype == DType::float32 &&
              element_count(outputs[0].type.shape) == 1,
          ErrorCode::invalid_file, "a language model's method must give its loss and nothing else");
  return {&output_, 1};
}

double evaluate(LanguageModel& model, std::span<const Conversation> batch) {
  const PartLoss loss;
  double mean = 0;
  for (const Part& part : make_parts(model, batch)) {
    runtime::Executable& executable = model.module().prepare_forward(part.inputs());
    model.module().forward(executable, part.inputs(), loss.outputs_of(executable));
    mean += loss.value();
  }
  return mean;
}

}  // namespace penlight::language
