import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Writes as much of an Android SDK as Gradle needs. Its arguments are Robolectric's build of
 * Android, and the SDK's folder. The Android plugin brings its own aapt2 and R8, and only checks
 * that the SDK's tools exist.
 */
class StandInSdk {
  private static final int API_LEVEL = 35;
  private static final String BUILD_TOOLS = "35.0.0";
  private static final String ANDROID_PARTS =
      "(android|com/android/(internal|modules)|dalvik|libcore|org/(json|xmlpull))/.*class"
          + "|resources.arsc|AndroidManifest.xml";

  public static void main(String[] arguments) throws IOException {
    writePlatform(Path.of(arguments[0]), Path.of(arguments[1], "platforms/android-" + API_LEVEL));
    writeBuildTools(Path.of(arguments[1], "build-tools", BUILD_TOOLS));
  }

  /** An SDK's android.jar also has java.*, which Robolectric leaves to the JDK. */
  private static void writePlatform(Path android, Path folder) throws IOException {
    Files.createDirectories(folder);
    Path modules = Path.of(System.getProperty("java.home"), "jmods");
    try (var jar = new ZipOutputStream(Files.newOutputStream(folder.resolve("android.jar")))) {
      copy(android, ANDROID_PARTS, jar);
      copy(modules.resolve("java.base.jmod"), "classes/.*/.*class", jar);
      copy(modules.resolve("java.logging.jmod"), "classes/java/.*class", jar);
    }
    Files.writeString(folder.resolve("build.prop"), "ro.build.version.sdk=" + API_LEVEL);
    Files.write(
        folder.resolve("source.properties"),
        List.of("Pkg.Revision=1", "AndroidVersion.ApiLevel=" + API_LEVEL));
  }

  private static void writeBuildTools(Path folder) throws IOException {
    Files.createDirectories(folder);
    for (String tool : List.of("aapt", "aapt2", "aidl", "dexdump", "split-select", "zipalign")) {
      Files.createFile(folder.resolve(tool));
    }
    new ZipOutputStream(Files.newOutputStream(folder.resolve("core-lambda-stubs.jar"))).close();
    Files.writeString(folder.resolve("source.properties"), "Pkg.Revision=" + BUILD_TOOLS);
  }

  private static void copy(Path archive, String names, ZipOutputStream jar) throws IOException {
    try (var source = new ZipFile(archive.toFile())) {
      for (ZipEntry entry : Collections.list(source.entries())) {
        if (entry.getName().matches(names)) {
          byte[] content = source.getInputStream(entry).readAllBytes();
          jar.putNextEntry(new ZipEntry(entry.getName().replaceFirst("^classes/", "")));
          jar.write(entry.getName().endsWith(".class") ? stub(content) : content);
        }
      }
    }
  }

  /** Every method only throws, as in an SDK: the plugin cannot rewrite real ones for unit tests. */
  private static byte[] stub(byte[] original) {
    ClassReader reader = new ClassReader(original);
    String parent = reader.getSuperName();
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    ClassVisitor emptier =
        new ClassVisitor(Opcodes.ASM9, writer) {
          @Override
          public MethodVisitor visitMethod(
              int access, String name, String type, String signature, String[] exceptions) {
            if (name.equals("<clinit>") || (access & Opcodes.ACC_PRIVATE) != 0) {
              return null;
            }
            MethodVisitor method = super.visitMethod(access, name, type, signature, exceptions);
            if (name.equals("<init>") && parent != null) {
              method.visitVarInsn(Opcodes.ALOAD, 0);
              method.visitMethodInsn(Opcodes.INVOKESPECIAL, parent, name, "()V", false);
            }
            if ((access & (Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE)) == 0) {
              method.visitInsn(Opcodes.ACONST_NULL);
              method.visitInsn(Opcodes.ATHROW);
              method.visitMaxs(0, 0);
            }
            return method;
          }
        };
    reader.accept(emptier, ClassReader.SKIP_CODE | ClassReader.SKIP_DEBUG);
    return writer.toByteArray();
  }
}
