package dev.penlight.flower;

import java.io.IOException;

/** A message that this node will not answer, through no fault. It says so, and stays. */
final class Declined extends IOException {
  private static final long serialVersionUID = 1;

  Declined(String reason) {
    super(reason);
  }
}
