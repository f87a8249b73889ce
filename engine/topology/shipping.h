/* Files that go to the workers with a topology, such as scripts. A worker keeps each below one folder, at the
 * path that it had where it was submitted, so that they find each other as they did there. */
#ifndef ENGINE_TOPOLOGY_SHIPPING_H
#define ENGINE_TOPOLOGY_SHIPPING_H

#include "engine/topology/plan.h"

enum {
    SHIPPING_MAX_FILES = 65536, /* and folders, of one topology */
    SHIPPING_MAX_DEPTH = 64,
};

enum shipped_kind {
    SHIPPED_NOTHING,
    SHIPPED_FILE,
    SHIPPED_FOLDER,
};

/* These take absolute paths of the machine that submits the topology. */
enum shipped_kind plan_find_shipped(spate_plan *plan, const char *path);

/* Ships a file, or a folder with all in it. Returns where this process finds it. */
const char *plan_ship(spate_plan *plan, const char *path);

/* Where this process finds the topology's folder, which has at least what was shipped from it. */
const char *plan_ship_own_folder(spate_plan *plan);

bool plan_is_own_folder(const spate_plan *plan, const char *folder);

/* Whether this process has only the copies. */
bool plan_is_shipped(const spate_plan *plan);

/* Adds what the plan asked for. `total_bytes` counts towards PLAN_MAX_LIBRARY_BYTES. */
int source_attach_files(Spate__Source *source, const struct plan *plan, size_t total_bytes,
                        struct error *error) MUST_CHECK;

/* Writes the source's libraries and files into the folder, which it makes. */
int source_unpack(const Spate__Source *source, const char *folder, struct error *error) MUST_CHECK;

#endif
