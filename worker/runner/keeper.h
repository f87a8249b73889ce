/* Takes the state that a runner's tasks save. Off their threads and off the loop it checksums it, keeps a
 * local copy and syncs their files; then it sends it to the coordinator as fast as the control socket drains,
 * unless it has put it in shared storage. */
#ifndef WORKER_RUNNER_KEEPER_H
#define WORKER_RUNNER_KEEPER_H

#include "engine/checkpoint/snapshot.h"
#include "engine/net/frames.h"
#include "engine/storage/storage.h"

struct keeper;

/* `copy_folder` may be NULL. It and `control` are borrowed until keeper_close. */
struct keeper *keeper_new(uv_loop_t *loop, const char *copy_folder, struct frames *control);

/* Before the first piece. It waits for the storage as long as that takes, and meanwhile has trouble. */
void keeper_use_storage(struct keeper *keeper, const char *shelf);
bool keeper_has_trouble(const struct keeper *keeper, struct error *trouble);

/* No task may still be saving. What was not sent is dropped, and the memory goes as the loop runs. */
void keeper_close(struct keeper *keeper);

/* Safe from any thread. The first takes the piece. */
void keeper_post(struct keeper *keeper, struct snapshot_piece *piece);
bool keeper_is_backed_up(const struct keeper *keeper);

void keeper_prune(struct keeper *keeper, const Spate__ToRunner__Keep *keep);

#endif
