# Rules for R8 and ProGuard: protobuf-javalite finds a message's fields by name.
-keepclassmembers class dev.penlight.internal.flower.** extends com.google.protobuf.GeneratedMessageLite {
  <fields>;
}
