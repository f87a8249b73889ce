/* The part files of a folder. A part waits in the folder's `.pending` until a checkpoint covers it. Its name
 * says which that is, so any task can commit it, also after its writer has retired or died. */
#ifndef OPERATORS_FILES_PARTS_H
#define OPERATORS_FILES_PARTS_H

#include "operators/files/note.h"
#include "operators/files/output.h"

/* Zero is a closed one. */
struct part_files {
    const char *folder;  /* ends in a slash */
    char *pending;       /* likewise */
    int descriptor;      /* of the folder */
    char start[24];      /* when the topology first started, as in 20240403T130500Z */
    uint32_t generation; /* counts the runs that went on from a savepoint, so that their parts sort later */
    bool has_committed;
};

/* In `prepare`. Makes the folder, commits what the restored checkpoint covers, and removes the rest of what
 * earlier attempts left pending. The caller closes `parts`, also on failure. */
int parts_open(spate_task *task, struct part_files *parts, const char *folder,
               const struct note *note) MUST_CHECK;
void parts_close(struct part_files *parts);

/* Makes a part for the rows up to the next checkpoint. Without checkpoints it is in the folder at once. */
int parts_begin(spate_task *task, struct part_files *parts, const char *extension,
                struct output *output) MUST_CHECK;

int parts_commit(spate_task *task, struct part_files *parts, uint64_t checkpoint) MUST_CHECK;

#endif
