package dev.penlight.internal.federated;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.ProtocolException;

/** What a server answered to one request of {@link Http}. */
public final class Response {
  private static final int TOO_MANY_REQUESTS = 429;

  public final int status;
  public final byte[] body;

  /** The server's clock, in milliseconds since 1970; or 0 if it did not say. */
  public final long date;

  private final String path;

  Response(String path, int status, byte[] body, long date) {
    this.path = path;
    this.status = status;
    this.body = body;
    this.date = date;
  }

  public boolean isOk() {
    return status == HttpURLConnection.HTTP_OK;
  }

  /** Whether the same request may succeed later. */
  public boolean isBusy() {
    return status >= HttpURLConnection.HTTP_INTERNAL_ERROR
        || status == HttpURLConnection.HTTP_CLIENT_TIMEOUT
        || status == TOO_MANY_REQUESTS;
  }

  /** For a status other than OK. It is a ProtocolException unless the server is busy. */
  public IOException failure() {
    String message = "the server answered /" + path + " with HTTP status " + status;
    return isBusy() ? new IOException(message) : new ProtocolException(message);
  }
}
