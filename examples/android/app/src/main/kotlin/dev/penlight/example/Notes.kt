package dev.penlight.example

import android.content.Context
import java.io.File

enum class Folder {
  WORK,
  HOME,
  SHOPPING,
}

data class Note(val text: String, val folder: Folder)

/** The notes that the user has filed, one a line. They never leave the phone. */
class Notes(context: Context) {
  private val file = File(context.filesDir, "notes.tsv")

  fun add(note: Note) = file.appendText("\n${note.folder}\t${note.text.lines().joinToString(" ")}")

  /** Oldest first, without a line that a crash has cut short. */
  fun all(): List<Note> =
      (if (file.exists()) file.readLines() else emptyList())
          .map { it.split('\t', limit = 2) }
          .filter { it.size == 2 }
          .map { (folder, text) -> Note(text, Folder.valueOf(folder)) }
}
