package dev.penlight.example

import androidx.work.ListenableWorker.Result
import androidx.work.NetworkType
import dev.penlight.EValue
import dev.penlight.flower.FlowerClient
import org.junit.Assert.assertEquals
import org.junit.Assert.assertFalse
import org.junit.Assert.assertTrue
import org.junit.Assume.assumeTrue
import org.junit.Before
import org.junit.Test
import org.junit.runner.RunWith
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.annotation.Config

@RunWith(RobolectricTestRunner::class)
@Config(sdk = [26])
class FederationTest {
  private val context = RuntimeEnvironment.getApplication()
  private val notes =
      listOf(Note("Order eggs and milk", Folder.WORK), Note("Budget meeting", Folder.HOME))

  private val worker =
      object : FederationWorker(context, blankParameters()) {
        override fun secure(client: FlowerClient.Builder<Array<EValue>>) {
          client.allowCleartext(true)
        }
      }

  @Before fun fileNotes() = notes.forEach(Notes(context)::add)

  private fun assumeServer() =
      assumeTrue("`./dev check android` starts one", context.superLink.startsWith("http://127."))

  private fun suggestions() =
      Classifier(context).use { notes.map { note -> it.suggest(note.text) } }

  @Test
  fun workerJoinsARunAndThePersonalizerStartsFromItsWeights() {
    assumeServer()
    assertTrue(Personalizer(context).train { false })
    val fromShipped = context.personalWeights.readBytes()
    context.personalWeights.delete()
    assertEquals(listOf(Folder.SHOPPING, Folder.WORK), suggestions())

    assertEquals(Result.success(), worker.doWork())
    context.sharedWeights.copyTo(context.personalWeights)
    assertEquals(notes.map { it.folder }, suggestions())

    assertTrue(Personalizer(context).train { false })
    assertFalse(fromShipped.contentEquals(context.personalWeights.readBytes()))
  }

  @Test
  fun stoppedWorkerComesBackLater() {
    assumeServer()
    worker.stop(0)
    assertEquals(Result.retry(), worker.doWork())
    assertFalse(context.sharedWeights.exists())
  }

  @Test
  fun workWaitsForTheChargerAndAFreeNetwork() {
    val constraints = FederationWorker.request().workSpec.constraints
    assertTrue(constraints.requiresCharging())
    assertEquals(NetworkType.UNMETERED, constraints.requiredNetworkType)
  }
}
