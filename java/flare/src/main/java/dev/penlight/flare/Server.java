package dev.penlight.flare;

import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Http;
import dev.penlight.internal.federated.Response;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.json.JSONException;
import org.json.JSONObject;

/** FLARE's routing proxy: JSON over HTTP. */
final class Server {
  /** A whole model is one reply, which may take any time on a slow network. */
  private static final long NO_DEADLINE = Long.MAX_VALUE;

  private final Http http;
  private final Map<String, String> headers = new HashMap<>();
  private final int maxReplyBytes;
  private final Cancellation cancellation;

  Server(Http http, String deviceId, int maxReplyBytes, Cancellation cancellation) {
    this.http = http;
    this.maxReplyBytes = maxReplyBytes;
    this.cancellation = cancellation;
    headers.put("Content-Type", "application/json");
    headers.put("X-Flare-Device-ID", deviceId);
  }

  JSONObject post(String endpoint, byte[] body) throws IOException {
    Response reply = http.send(endpoint, headers, body, maxReplyBytes, NO_DEADLINE, cancellation);
    if (!reply.isOk()) {
      throw reply.failure();
    }
    try {
      return new JSONObject(new String(reply.body, StandardCharsets.UTF_8));
    } catch (JSONException | StackOverflowError failure) {
      // Android's parser has no limit on nesting.
      throw new ProtocolException("the reply to /" + endpoint + " is not a JSON object");
    }
  }
}
