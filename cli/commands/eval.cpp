// penlight eval

#include "commands/metrics.h"
#include "commands/terminal.h"

namespace penlight::cli {

int eval(const Options& options) {
  const Model model = load_model(options);
  const Loss loss = choose_loss(model, options);
  Module module = loss == Loss::none ? make_module(model, options)
                                     : Module(make_training_module(model, options, loss, false));
  const Table table = read_table(options.data, Split::test, data_options(module, options));
  // Classes are numbered in the order of their names, so a missing one would shift the others.
  const int64_t named = std::ssize(table.classes);
  if (named > 0 && named < class_count(module, loss) && options.reading.classes.empty()) {
    fail(options.data, ": the model scores ", class_count(module, loss), " classes, but only ",
         table.classes, " occur; list those of training, in order, with --classes");
  }
  Batches batches = make_batches(options.data, table, module, loss, options);
  const Metrics metrics =
      evaluate(module, loss, batches, choose_batch_size(module, options), batches.samples());
  if (options.json) {
    print_json(with_names(metrics.json(), table));
  } else {
    print_names(table);
    print(text(metrics.samples, " samples: ", metrics.summary()));
  }
  return 0;
}

}  // namespace penlight::cli
