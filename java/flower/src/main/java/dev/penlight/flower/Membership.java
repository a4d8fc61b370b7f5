package dev.penlight.flower;

import com.google.protobuf.ByteString;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Http;
import dev.penlight.internal.flower.Wire.Enrolment;
import dev.penlight.internal.flower.Wire.Node;
import dev.penlight.internal.flower.Wire.Nothing;
import dev.penlight.internal.flower.Wire.Presence;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.concurrent.CancellationException;

/**
 * Keeps a node online. A SuperLink counts it so from its activation until it leaves, or misses its
 * heartbeats for two intervals.
 *
 * <p>A message is delivered once, and a strategy waits for its reply, by default for an hour,
 * unless it sees the node offline. So a node that may have lost a message stays away until it has
 * been missed.
 */
final class Membership {
  private final Fleet fleet;
  private final Settings settings;
  private final Cancellation cancellation;
  private final ByteString publicKey;

  /** Null until it has joined. */
  private Node node;

  private Cancellation heartbeats = new Cancellation();

  Membership(Fleet fleet, NodeKey key, Settings settings, Cancellation cancellation) {
    this.fleet = fleet;
    this.settings = settings;
    this.cancellation = cancellation;
    publicKey = key.toPem();
  }

  Node node() {
    return node;
  }

  void join() throws IOException {
    stopHeartbeats();
    if (!settings.allowUntestedVersion) {
      Version.check(fleet.describe());
    }
    register();
    if (!activate()) {
      // A process that had this key may have been killed, and still count as online.
      cancellation.sleep(2 * settings.heartbeatMillis + settings.absenceMillis);
      if (!activate()) {
        throw new ProtocolException(
            "the SuperLink does not activate this node. If it authenticates nodes, give"
                + " NodeKey.toOpenSsh() to `flwr supernode register`. Otherwise another client is"
                + " online with the same key, or the key has been unregistered.");
      }
    }
    startHeartbeats();
  }

  /** Goes offline for long enough that a strategy gives up what it has sent, then comes back. */
  void stepOut() throws IOException {
    stopHeartbeats();
    deactivate(fleet);
    cancellation.sleep(settings.absenceMillis);
    join();
  }

  /** A key that was made for this visit is of no further use, so its node is removed. */
  void leave(Fleet impatient) throws IOException {
    if (node != null) {
      deactivate(impatient);
      if (settings.key == null) {
        impatient.call("unregister-node", node, Nothing.parser());
      }
    }
  }

  void stopHeartbeats() {
    heartbeats.cancel();
  }

  private void register() throws IOException {
    try {
      fleet.call(
          "register-node",
          Enrolment.newBuilder().setPublicKey(publicKey).build(),
          Nothing.parser());
    } catch (Refusal refusal) {
      if (refusal.is(Refusal.REGISTRATION_CLOSED) && settings.key == null) {
        throw new ProtocolException(
            "the SuperLink admits only registered nodes. Set nodeKey, and give its toOpenSsh() to"
                + " `flwr supernode register`.");
      } else if (!refusal.is(Refusal.REGISTRATION_CLOSED) && !refusal.is(Refusal.KEY_IN_USE)) {
        throw refusal;
      }
    }
  }

  private boolean activate() throws IOException {
    Enrolment request =
        Enrolment.newBuilder()
            .setPublicKey(publicKey)
            .setHeartbeatSeconds(heartbeatSeconds())
            .build();
    try {
      node = fleet.call("activate-node", request, Node.parser());
      return true;
    } catch (Refusal refusal) {
      if (!refusal.is(Refusal.NOT_ACTIVATED)) {
        throw refusal;
      }
      return false;
    }
  }

  private void deactivate(Fleet through) throws IOException {
    try {
      through.call("deactivate-node", node, Nothing.parser());
    } catch (Refusal refusal) {
      if (!refusal.is(Refusal.NOT_ONLINE) && !refusal.isUnknownNode()) {
        throw refusal;
      }
    }
  }

  /** Two to an interval, so that a node stays online though one is lost. */
  private void startHeartbeats() {
    long period = settings.heartbeatMillis / 2;
    Cancellation own = new Cancellation();
    Fleet impatient = fleet.impatient(own, period);
    Presence beat =
        Presence.newBuilder().setNode(node).setHeartbeatSeconds(heartbeatSeconds()).build();
    heartbeats = own;
    Http.inBackground(
        () -> {
          try {
            while (true) {
              own.sleep(period);
              send(beat, impatient);
            }
          } catch (CancellationException stopped) {
            // The node has left.
          }
        });
  }

  private static void send(Presence beat, Fleet impatient) {
    try {
      impatient.call("send-node-heartbeat", beat, Nothing.parser());
    } catch (IOException | IllegalStateException | SecurityException failure) {
      // The thread that trains will meet whatever lasts, and can report it. An exception that
      // left this thread would end an Android app.
    }
  }

  private double heartbeatSeconds() {
    return settings.heartbeatMillis / 1000.0;
  }
}
