// penlight eval

#include "commands/metrics.h"
#include "commands/record.h"
#include "commands/terminal.h"

namespace penlight::cli {

int eval(const Options& options) {
  const Model model = load_model(options);
  if (penlight_language_check(model.c_model()) == PENLIGHT_OK) {
    throw UsageError(
        text(options.model, " is a language model; `penlight train --eval FILE` gives its loss"));
  }
  const DataRecord recorded = find_record(options);
  const Loss loss = choose_loss(model, options, recorded.loss);
  Module module = loss == Loss::none && !has_loss_options(options)
                      ? make_module(model, options)
                      : Module(make_training_module(model, options, loss, false));
  const DataOptions reading = data_options(module, loss, options, recorded, /*adds_classes=*/false);
  const Table table = read_table(options.data, Split::test, reading);
  Batches batches = make_batches(options.data, table, module, loss, reading);
  const Metrics metrics = evaluate(module, loss, options, batches,
                                   choose_batch_size(module, options), batches.samples());
  if (options.json) {
    print_json(with_names(metrics.json(), record_of(table, reading)));
  } else {
    print_names(record_of(table, reading));
    print(text(metrics.samples, " samples: ", metrics.summary()));
  }
  return 0;
}

}  // namespace penlight::cli
