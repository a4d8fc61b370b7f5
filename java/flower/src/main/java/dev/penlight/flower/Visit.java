package dev.penlight.flower;

import dev.penlight.internal.federated.Backoff;
import dev.penlight.internal.federated.Cancellation;
import dev.penlight.internal.federated.Http;
import dev.penlight.internal.federated.Obstacles;
import dev.penlight.internal.flower.Wire.Header;
import dev.penlight.internal.flower.Wire.Inbox;
import dev.penlight.internal.flower.Wire.Node;
import dev.penlight.internal.flower.Wire.Presence;
import java.io.IOException;
import java.net.ConnectException;
import java.net.ProtocolException;
import java.net.UnknownHostException;
import java.util.concurrent.FutureTask;

/** One call of {@link FlowerClient#run}: it joins, answers messages until the end, and leaves. */
final class Visit<B> {
  /** The longest wait between two looks for a message, which is that of Flower's own nodes. */
  private static final long POLL_MILLIS = 3_000;

  /** How long leaving may hold up the end of a run. */
  private static final long FAREWELL_MILLIS = 2_000;

  private final Settings settings;
  private final Cancellation cancellation;
  private final Fleet fleet;
  private final Membership membership;
  private final Responder<B> responder;

  /** Of failures since the last look for a message that succeeded. */
  private final Backoff outage;

  /** For the run that sent the last message; or null. */
  private Mailbox mailbox;

  /** The message that has no reply yet; or null. */
  private Header unanswered;

  private int updates;

  Visit(Http http, Settings settings, Responder<B> responder, Cancellation cancellation) {
    this.settings = settings;
    this.responder = responder;
    this.cancellation = cancellation;
    NodeKey key = settings.key != null ? settings.key : NodeKey.generate();
    fleet = new Fleet(http, new Credentials(key, settings.clock), cancellation, settings::backoff);
    membership = new Membership(fleet, key, settings, cancellation);
    outage = settings.backoff();
  }

  /** Gives the number of updates that the server took. */
  int run(Iterable<B> batches) throws IOException {
    String reason = "the device has left";
    try {
      membership.join();
      serve(batches);
      return updates;
    } catch (ProtocolException failure) {
      reason = failure.getMessage();
      throw failure;
    } catch (IOException | RuntimeException failure) {
      // Its text may tell of the device's data.
      reason = "the device has left after a " + failure.getClass().getSimpleName();
      throw failure;
    } finally {
      leave(reason);
    }
  }

  private void serve(Iterable<B> batches) throws IOException {
    while (true) {
      try {
        unanswered = nextMessage();
        if (unanswered == null) {
          return;
        }
        answer(unanswered, batches);
        unanswered = null;
      } catch (Refusal refusal) {
        if (!refusal.is(Refusal.RUN_OVER) && !refusal.isUnknownNode()) {
          throw refusal;
        }
        unanswered = null;
        if (refusal.is(Refusal.RUN_OVER)) {
          return;
        }
        fleet.waitAfter(refusal, outage);
        membership.join();
        mailbox = null;
      }
    }
  }

  /** Gives null once the node has been idle for too long. */
  private Header nextMessage() throws IOException {
    Backoff idle = new Backoff(Math.min(POLL_MILLIS, settings.maxWaitMillis), 0);
    long start = System.nanoTime();
    while (true) {
      Inbox inbox = lookForMessage();
      if (inbox.hasEnvelope()) {
        return inbox.getEnvelope().getHeader();
      } else if (mailbox != null) {
        mailbox.runSettings(); // which is refused once the run is over
      }
      long left = settings.maxIdleMillis - (System.nanoTime() - start) / 1_000_000;
      if (left <= 0) {
        return null;
      }
      cancellation.sleep(Math.min(idle.afterAnswer(0), left));
    }
  }

  private Inbox lookForMessage() throws IOException {
    while (true) {
      Node node = membership.node();
      try {
        Inbox inbox =
            fleet.callOnce(
                "pull-messages", Presence.newBuilder().setNode(node).build(), Inbox.parser());
        outage.reset();
        return inbox;
      } catch (IOException failure) {
        Obstacles.throwIfLasting(failure);
        fleet.waitAfter(failure, outage);
        // If the request arrived, the reply that was lost may have held a message.
        if (!(failure instanceof ConnectException || failure instanceof UnknownHostException)) {
          membership.stepOut();
          mailbox = node.equals(membership.node()) ? mailbox : null;
        }
      }
    }
  }

  private void answer(Header question, Iterable<B> batches) throws IOException {
    mailbox = new Mailbox(fleet, membership.node(), question.getRun());
    Records answer;
    try {
      Records records = mailbox.receive(question.getId(), responder.maxMessageBytes());
      answer = responder.answer(question.getType(), records, mailbox.runSettings(), batches);
    } catch (Declined declined) {
      mailbox.send(new Reply(question, fleet.now(), declined.getMessage()));
      return;
    }
    if (mailbox.send(new Reply(question, fleet.now(), answer))
        && Responder.isTraining(question.getType())) {
      updates++;
    }
  }

  /** Tells the server if it can, so that no strategy waits for this node's heartbeats to lapse. */
  private void leave(String reason) {
    membership.stopHeartbeats();
    Fleet impatient = fleet.impatient(new Cancellation(), FAREWELL_MILLIS);
    FutureTask<Void> farewell =
        new FutureTask<>(
            () -> {
              try {
                if (unanswered != null) {
                  new Mailbox(impatient, membership.node(), unanswered.getRun())
                      .send(new Reply(unanswered, fleet.now(), reason));
                }
              } finally {
                membership.leave(impatient);
              }
              return null;
            });
    try {
      Http.inBackground(farewell).join(FAREWELL_MILLIS);
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
  }
}
