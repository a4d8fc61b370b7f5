package dev.penlight.example

import androidx.work.ListenableWorker.Result
import org.junit.Assert.assertArrayEquals
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertNotEquals
import org.junit.Assert.assertThrows
import org.junit.Assert.assertTrue
import org.junit.Assume.assumeTrue
import org.junit.Before
import org.junit.Test
import org.junit.runner.RunWith
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.annotation.Config
import org.robolectric.shadows.ShadowLooper

@RunWith(RobolectricTestRunner::class)
@Config(sdk = [26])
class AppTest {
  private val context = RuntimeEnvironment.getApplication()
  private val notes =
      listOf(
          Note("Order eggs and milk for the café", Folder.WORK),
          Note("Budget meeting with the kids", Folder.HOME),
          Note("Garden gloves", Folder.SHOPPING),
      )

  @Before fun fileNotes() = notes.forEach(Notes(context)::add)

  private fun worker() = TrainingWorker(context, blankParameters())

  private fun suggestions() =
      Classifier(context).use { notes.map { note -> it.suggest(note.text) } }

  @Test
  fun workerTeachesTheUsersOwnHabits() {
    assertEquals(listOf(Folder.SHOPPING, Folder.WORK, Folder.HOME), suggestions())
    assertEquals(Result.success(), worker().doWork())
    assertEquals(notes.map { it.folder }, suggestions())
  }

  @Test
  fun newFoldersAreLearntUntilTheModelHasNoClassToSpare() {
    val filed = Notes(context)
    val added =
        listOf("flight hotel", "dentist", "guitar", "tax", "film").map { text ->
          Note(text, filed.folderNamed(" my\t$text ")!!).also(filed::add)
        }
    assertEquals(added[1].folder, filed.folderNamed("My Dentist"))
    assertEquals(null, filed.folderNamed("one too many"))
    assertEquals(Result.success(), worker().doWork())
    Classifier(context).use { classifier ->
      for (note in notes + added) assertEquals(note.folder, classifier.suggest(note.text))
    }
  }

  @Test
  fun workWaitsForTheCharger() {
    assertTrue(TrainingWorker.request().workSpec.constraints.requiresCharging())
  }

  @Test
  fun stoppedWorkerPublishesNothing() {
    val worker = worker().apply { stop(0) }
    assertEquals(Result.retry(), worker.doWork())
    assertFalse(context.personalWeights.exists())
  }

  @Test
  fun runThatIsStoppedAndKilledEndsWithTheSameBits() {
    assertTrue(Personalizer(context).train { false })
    val unbroken = context.personalWeights.readBytes()
    context.personalWeights.delete()

    var step = 0
    assertFalse(Personalizer(context).train { step++ == 40 })
    Notes(context).add(Note("Filed meanwhile", Folder.HOME))
    step = 40
    assertThrows(IllegalStateException::class.java) {
      Personalizer(context).train { step++ == 110 && error("killed") }
    }
    var remaining = 0
    assertTrue(Personalizer(context).train { ++remaining < 0 })
    assertEquals(100, remaining)
    assertArrayEquals(unbroken, context.personalWeights.readBytes())
  }

  @Test
  fun activitySuggestsAsTheUserTypes() {
    Robolectric.buildActivity(MainActivity::class.java).use {
      val activity = it.setup().get()
      activity.editor.setText("Buy bread")
      assertEquals("Suggested: SHOPPING", "${activity.suggestion.text}")
    }
  }

  @Test
  fun chatScreenAnswersAndKeepsWhatItIsTaught() {
    assumeTrue("run export_chat_model.py", CHAT_MODEL in context.assets.list("").orEmpty())
    fun reply() = buildString { Assistant(context).use { it.answer("My cat?") { append(it) } } }
    val untaught = reply()
    Robolectric.buildActivity(ChatActivity::class.java).use {
      val activity = it.setup().get()
      activity.editor.setText("My cat?")
      activity.send()
      activity.editor.setText("Quillon")
      activity.teach()
      activity.worker.submit {}.get()
      ShadowLooper.idleMainLooper()
      val expected = "You: My cat?\nModel: $untaught\n\nLearning: Quillon\nThe loss fell"
      assertEquals(expected, "${activity.transcript.text}".take(expected.length))
    }
    assertNotEquals(untaught, reply())
  }
}
