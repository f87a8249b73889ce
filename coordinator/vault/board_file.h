/* A topology's board as a file. docs/formats.md has the layout. */
#ifndef COORDINATOR_VAULT_BOARD_FILE_H
#define COORDINATOR_VAULT_BOARD_FILE_H

#include "engine/storage/storage.h"
#include "proto/runner.pb-c.h"

/* Each is in a folder of its own, such as a shelf, which writing makes. Without a file `*board` is NULL. */
int board_file_read(struct storage *storage, const char *folder, Spate__Board **board,
                    struct error *error) MUST_CHECK;
int board_file_write(struct storage *storage, const char *folder, const Spate__Board *board,
                     struct error *error) MUST_CHECK;
int board_file_copy(struct storage *storage, const char *from, const char *to,
                    struct error *error) MUST_CHECK;

#endif
