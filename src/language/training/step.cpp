#include "language/training/step.h"

#include "language/examples.h"

namespace penlight::language {
namespace {

double step_at_once(train::TrainingModule& trainer, train::Optimizer& optimizer, const Part& part) {
  const PartLoss loss;
  runtime::Executable& executable = trainer.prepare_step(optimizer, part.inputs());
  trainer.step(executable, optimizer, part.inputs(), loss.outputs_of(executable));
  return loss.value();
}

/// Gives the sum of the parts' losses.
double step_in_parts(train::TrainingModule& trainer, train::Optimizer& optimizer,
                     std::span<const Part> parts) {
  const bool is_private = train::kHasPrivacy && optimizer.is_private();
  const runtime::RandomState random = trainer.random;
  const PartLoss loss;
  double total = 0;
  trainer.zero_grad();
  try {
    for (const Part& part : parts) {
      runtime::Executable& executable =
          is_private ? trainer.prepare_example(optimizer, part.inputs())
                     : trainer.prepare_forward_backward(part.inputs(), /*accumulate=*/true);
      trainer.forward_backward(executable, part.inputs(), loss.outputs_of(executable),
                               /*accumulate=*/true);
      total += loss.value();
    }
    is_private ? trainer.update_privately(optimizer) : trainer.update(optimizer, std::nullopt);
  } catch (...) {
    trainer.random = random;
    trainer.zero_grad();
    throw;
  }
  trainer.zero_grad();
  return total;
}

}  // namespace

double step(LanguageModel& model, train::TrainingModule& trainer, train::Optimizer& optimizer,
            std::span<const Conversation> batch) {
  if (optimizer.is_private()) {
    const std::vector<Part> examples = make_lone_parts(model, batch);
    model.make_room_for_step();
    const double total = step_in_parts(trainer, optimizer, examples);
    return batch.empty() ? 0 : total / static_cast<double>(batch.size());
  }
  const std::vector<Part> parts = make_parts(model, batch);
  model.make_room_for_step();
  return parts.size() == 1 ? step_at_once(trainer, optimizer, parts[0])
                           : step_in_parts(trainer, optimizer, parts);
}

}  // namespace penlight::language
