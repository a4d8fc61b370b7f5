package dev.penlight;

/** A failure that is not a misuse of the API. The module is as it was before the call. */
public final class PenlightException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** What went wrong. Later releases may add more. */
  public enum Reason {
    /** A model, weight or checkpoint file is damaged, of another kind, or for another model. */
    INVALID_FILE,
    /** A valid model needs something that Penlight lacks. */
    UNSUPPORTED,
    /** A file cannot be read or written. */
    IO,
    /** The machine's memory, or the module's budget, is too small. */
    OUT_OF_MEMORY,
    /** The loss or a gradient is infinite or NaN. */
    NOT_FINITE,
    /** A fault in Penlight. */
    INTERNAL
  }

  private final Reason reason;

  public PenlightException(Reason reason, String message) {
    super(message);
    this.reason = reason;
  }

  public Reason getReason() {
    return reason;
  }
}
