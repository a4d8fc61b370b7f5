#include "commands/interrupts.h"

#include <atomic>
#include <csignal>

namespace penlight::cli {
namespace {

std::atomic<int> received = 0;
std::atomic<penlight_module*> running = nullptr;

void on_signal(int number) {
  received = number;
  if (penlight_module* module = running) penlight_module_cancel(module);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Nor may a reader that has gone, such as `tee` after Ctrl-C, end the run before it is saved.
  std::signal(SIGPIPE, SIG_IGN);
}

int interruption() { return received; }

Interruptible::Interruptible(Module& module) {
  if (received != 0) throw Error(Status::cancelled, "interrupted");
  running = module.c_module();
}

Interruptible::~Interruptible() { running = nullptr; }

}  // namespace penlight::cli
