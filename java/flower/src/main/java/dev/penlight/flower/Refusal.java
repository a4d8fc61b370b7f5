package dev.penlight.flower;

import dev.penlight.internal.federated.Response;
import java.net.HttpURLConnection;
import java.net.ProtocolException;

/** A request that a SuperLink understood and turned down. Its JSON says why, with a code. */
final class Refusal extends ProtocolException {
  private static final long serialVersionUID = 1;

  static final String KEY_IN_USE = "23";
  static final String REGISTRATION_CLOSED = "2001";
  static final String NOT_ACTIVATED = "2004";
  static final String NOT_ONLINE = "2005";
  static final String RUN_OVER = "2007";

  private final int status;
  private final String code;

  Refusal(Response response) {
    super(response.failure().getMessage() + explanationOf(response));
    status = response.status;
    code = Json.find(response.body, "code");
  }

  boolean is(String wanted) {
    return wanted.equals(code);
  }

  /** As after a restart of a SuperLink that has no database. */
  boolean isUnknownNode() {
    return status == HttpURLConnection.HTTP_UNAUTHORIZED;
  }

  private static String explanationOf(Response response) {
    if (response.status == HttpURLConnection.HTTP_NOT_FOUND) {
      return ". The URL must be that of a SuperLink of Flower "
          + Version.TESTED
          + ", whose Fleet API is over HTTP.";
    }
    String detail = Json.find(response.body, "detail");
    return detail != null ? ": " + detail : "";
  }
}
