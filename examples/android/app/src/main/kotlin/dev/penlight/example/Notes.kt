package dev.penlight.example

import android.content.Context
import java.io.File

/** [label] is its class in the model, which has spare ones for the folders that the user adds. */
data class Folder(val name: String, val label: Int) {
  override fun toString() = name

  companion object {
    val WORK = Folder("WORK", 0)
    val HOME = Folder("HOME", 1)
    val SHOPPING = Folder("SHOPPING", 2)
    val SHIPPED = listOf(WORK, HOME, SHOPPING)

    /** As in export_model.py. */
    const val MOST = 8
  }
}

data class Note(val text: String, val folder: Folder)

/** The notes that the user has filed, one a line. They never leave the phone. */
class Notes(context: Context) {
  private val file = File(context.filesDir, "notes.tsv")

  fun add(note: Note) = file.appendText("\n${note.folder}\t${note.text.lines().joinToString(" ")}")

  /** The shipped ones, then the user's own in the order of their first notes. */
  fun folders(): List<Folder> =
      (Folder.SHIPPED.map { it.name } + lines().map { it[0] }).distinct().mapIndexed { label, name ->
        Folder(name, label)
      }

  /** The folder of that name, or else a new one; null if the model has no class to spare. */
  fun folderNamed(typed: String): Folder? {
    val name = typed.trim().replace(Regex("\\s+"), " ")
    val known = folders()
    return known.find { it.name.equals(name, ignoreCase = true) }
        ?: Folder(name, known.size).takeIf { it.label < Folder.MOST }
  }

  /** Oldest first. */
  fun all(): List<Note> {
    val lines = lines()
    val byName = folders().associateBy { it.name }
    return lines.map { (folder, text) -> Note(text, byName.getValue(folder)) }
  }

  /** Without one that a crash has cut short. */
  private fun lines(): List<List<String>> =
      (if (file.exists()) file.readLines() else emptyList())
          .map { it.split('\t', limit = 2) }
          .filter { it.size == 2 }
}
