#include "operators/files/note.h"

#include <stdio.h>
#include <string.h>

enum {
    NOTE_VERSION = 1
};

void note_save(spate_task *task, const char *path, struct file_mark mark)
{
    struct note note = {.version = NOTE_VERSION, .run = spate_task_origin(task)->run, .mark = mark};
    snprintf(note.path, sizeof note.path, "%s", path);
    spate_save_note(task,
                    (spate_string){(const char *)&note, offsetof(struct note, path) + strlen(note.path)});
}

int note_load(spate_task *task, struct note *note)
{
    const spate_origin *origin = spate_task_origin(task);
    *note = (struct note){0};
    if (origin->note_count == 0)
        return SPATE_OK;
    /* Only a folder has several tasks, and their notes agree. */
    spate_string saved = origin->notes[0];
    if (saved.size > offsetof(struct note, path) && saved.size < sizeof *note)
        memcpy(note, saved.data, saved.size);
    if (note->version != NOTE_VERSION)
        return spate_give_up(task, "its checkpoint was made by another operator or by a later Spate");
    return SPATE_OK;
}
