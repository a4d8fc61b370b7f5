package dev.penlight.flower;

import com.google.protobuf.ByteString;
import dev.penlight.internal.federated.Backoff;
import dev.penlight.internal.flower.Wire.Announcement;
import dev.penlight.internal.flower.Wire.Download;
import dev.penlight.internal.flower.Wire.Node;
import dev.penlight.internal.flower.Wire.Nothing;
import dev.penlight.internal.flower.Wire.Receipt;
import dev.penlight.internal.flower.Wire.RunReply;
import dev.penlight.internal.flower.Wire.RunRequest;
import dev.penlight.internal.flower.Wire.Wanted;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Moves the messages of one run between a node and its SuperLink, object by object. */
final class Mailbox {
  /** The server hands a message out while its sender still uploads the objects. */
  private static final long UPLOAD_POLL_MILLIS = 3_000;

  private static final long UPLOAD_PATIENCE_MILLIS = 300_000;

  private static final int MAX_ANNOUNCEMENTS = 3;

  private final Fleet fleet;
  private final RunRequest base;

  Mailbox(Fleet fleet, Node node, long run) {
    this.fleet = fleet;
    base = RunRequest.newBuilder().setNode(node).setRun(run).build();
  }

  /** The run's settings. It throws a {@link Refusal} once the run is over. */
  Map<String, Object> runSettings() throws IOException {
    return Values.decode(fleet.call("get-run", base, RunReply.parser()).getRun().getSettingsMap());
  }

  Records receive(String messageId, long maxBytes) throws IOException {
    Records records = MessageReader.read(messageId, this::pull, maxBytes);
    fleet.call("confirm-message-received", about(messageId).build(), Nothing.parser());
    return records;
  }

  /** Gives false if the server no longer wanted the reply, as when it came too late. */
  boolean send(Reply reply) throws IOException {
    Announcement announcement =
        Announcement.newBuilder()
            .setNode(base.getNode())
            .setEnvelope(reply.envelope)
            .setTree(reply.tree)
            .build();
    // The server refuses an object that it has already, as after a receipt was lost, or whose
    // session has expired. Announcing the reply again tells what it still lacks.
    for (int count = 0; count < MAX_ANNOUNCEMENTS; count++) {
      Wanted wanted = fleet.call("push-messages", announcement, Wanted.parser());
      if (wanted.getObjectIdsCount() == 0) {
        return count > 0;
      } else if (push(reply, wanted)) {
        return true;
      }
    }
    throw new ProtocolException("the SuperLink does not store this node's reply; its log says why");
  }

  private boolean push(Reply reply, Wanted wanted) throws IOException {
    Set<String> ids = new HashSet<>(wanted.getObjectIdsList());
    if (!reply.objects.keySet().containsAll(ids)) {
      throw new ProtocolException("the SuperLink asks for an object that the reply does not have");
    }
    for (Map.Entry<String, ByteString> object : reply.objects.entrySet()) {
      RunRequest request =
          about(object.getKey())
              .setContent(object.getValue())
              .setSession(wanted.getSession())
              .build();
      if (ids.contains(object.getKey())
          && !fleet.call("push-object", request, Receipt.parser()).getStored()) {
        return false;
      }
    }
    return true;
  }

  private ByteString pull(String id) throws IOException {
    Backoff backoff = new Backoff(UPLOAD_POLL_MILLIS, UPLOAD_PATIENCE_MILLIS);
    while (true) {
      Download download = fleet.call("pull-object", about(id).build(), Download.parser());
      if (!download.getKnown()) {
        throw new Declined("the SuperLink no longer has the message's objects");
      } else if (download.getReady()) {
        return download.getContent();
      }
      fleet.waitAfter(new Declined("the message's objects did not reach the SuperLink"), backoff);
    }
  }

  private RunRequest.Builder about(String objectId) {
    return base.toBuilder().setObjectId(objectId);
  }
}
