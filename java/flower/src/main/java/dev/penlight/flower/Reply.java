package dev.penlight.flower;

import static dev.penlight.flower.StoredObject.ARRAY;
import static dev.penlight.flower.StoredObject.ARRAY_CHUNK;
import static dev.penlight.flower.StoredObject.ARRAY_RECORD;
import static dev.penlight.flower.StoredObject.CHUNK_BYTES;
import static dev.penlight.flower.StoredObject.CONFIG_RECORD;
import static dev.penlight.flower.StoredObject.MESSAGE;
import static dev.penlight.flower.StoredObject.METRIC_RECORD;
import static dev.penlight.flower.StoredObject.RECORD_DICT;

import com.google.protobuf.ByteString;
import dev.penlight.internal.flower.Wire.Envelope;
import dev.penlight.internal.flower.Wire.Failure;
import dev.penlight.internal.flower.Wire.Header;
import dev.penlight.internal.flower.Wire.Nothing;
import dev.penlight.internal.flower.Wire.Tree;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The answer to one message, as a tree of {@link StoredObject}s. */
final class Reply {
  /** Flower's code for a client that raised an exception. */
  private static final int CLIENT_FAILED = 2;

  /** The contents by their ids, with children before their parents. */
  final Map<String, ByteString> objects = new LinkedHashMap<>();

  final Tree tree;
  final Envelope envelope;

  /** {@code now} is the server's time. */
  Reply(Header question, Instant now, Records records) {
    Envelope.Builder unnamed = answering(question, now).setRecords(Nothing.getDefaultInstance());
    // The stored form leaves the empty records out, since the child stands for them.
    ByteString body = unnamed.clone().clearRecords().build().toByteString();
    tree = add(MESSAGE, Collections.singleton(recordDict(records)), body);
    envelope = named(unnamed);
  }

  /** Says that there will be no other answer, so that the strategy goes on without this node. */
  Reply(Header question, Instant now, String reason) {
    Envelope.Builder unnamed =
        answering(question, now)
            .setFailure(Failure.newBuilder().setCode(CLIENT_FAILED).setReason(reason));
    tree = add(MESSAGE, Collections.emptySet(), unnamed.build().toByteString());
    envelope = named(unnamed);
  }

  /** A reply expires with its question. */
  private static Envelope.Builder answering(Header question, Instant now) {
    double created = now.toEpochMilli() / 1000.0;
    Header.Builder header =
        Header.newBuilder()
            .setRun(question.getRun())
            .setSender(question.getReceiver())
            .setReceiver(question.getSender())
            .setInReplyTo(question.getId())
            .setGroup(question.getGroup())
            .setType(question.getType())
            .setCreated(created)
            .setSecondsToLive(question.getCreated() + question.getSecondsToLive() - created);
    if (question.hasSendingTask()) {
      header.setReceivingTask(question.getSendingTask());
    }
    if (question.hasReceivingTask()) {
      header.setSendingTask(question.getReceivingTask());
    }
    return Envelope.newBuilder().setHeader(header);
  }

  private Envelope named(Envelope.Builder unnamed) {
    return unnamed.setHeader(unnamed.getHeader().toBuilder().setId(tree.getObjectId())).build();
  }

  private Tree recordDict(Records records) {
    Map<String, Tree> children = new LinkedHashMap<>();
    records.arrays.forEach((name, arrays) -> children.put(name, arrayRecord(arrays)));
    records.configs.forEach(
        (name, values) -> children.put(name, leaf(CONFIG_RECORD, Values.encode(values))));
    records.metrics.forEach(
        (name, values) -> children.put(name, leaf(METRIC_RECORD, Values.encode(values))));
    return parentOf(RECORD_DICT, children);
  }

  private Tree arrayRecord(Map<String, Array> arrays) {
    Map<String, Tree> children = new LinkedHashMap<>();
    arrays.forEach((name, array) -> children.put(name, array(array)));
    return parentOf(ARRAY_RECORD, children);
  }

  private Tree array(Array array) {
    ByteString file = Npy.encode(array);
    List<Tree> distinct = new ArrayList<>();
    List<Integer> order = new ArrayList<>();
    for (int start = 0; start < file.size(); start += CHUNK_BYTES) {
      Tree chunk =
          leaf(ARRAY_CHUNK, file.substring(start, Math.min(file.size(), start + CHUNK_BYTES)));
      if (!distinct.contains(chunk)) {
        distinct.add(chunk);
      }
      order.add(distinct.indexOf(chunk));
    }
    return add(ARRAY, distinct, Json.writeChunks(array, order));
  }

  private Tree parentOf(String type, Map<String, Tree> children) {
    Map<String, String> ids = new LinkedHashMap<>();
    children.forEach((name, child) -> ids.put(name, child.getObjectId()));
    return add(type, new LinkedHashSet<>(children.values()), Json.writeNames(ids));
  }

  private Tree leaf(String type, ByteString body) {
    return add(type, Collections.emptySet(), body);
  }

  private Tree add(String type, Collection<Tree> children, ByteString body) {
    List<String> ids = children.stream().map(Tree::getObjectId).collect(Collectors.toList());
    ByteString content = new StoredObject(type, ids, body).content();
    String id = StoredObject.idOf(content);
    objects.put(id, content);
    return Tree.newBuilder().setObjectId(id).addAllChildren(children).build();
  }
}
