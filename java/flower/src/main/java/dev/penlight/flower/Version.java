package dev.penlight.flower;

import dev.penlight.internal.federated.Response;
import java.net.ProtocolException;

/** Flower changes its protocol between minor releases, and promises nothing across them. */
final class Version {
  static final String TESTED = "1.42";

  private Version() {}

  /**
   * A SuperLink tells its version only in its OpenAPI description. If a proxy hides that, the
   * server passes.
   */
  static void check(Response description) throws ProtocolException {
    String found = description.isOk() ? Json.find(description.body, "info", "version") : null;
    if (found != null && !(found + ".").startsWith(TESTED + ".")) {
      throw new ProtocolException(
          "the SuperLink is of Flower "
              + found
              + ", and this client is for Flower "
              + TESTED
              + ". Run that version, or try this one with allowUntestedVersion.");
    }
  }
}
