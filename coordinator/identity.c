#include "coordinator/identity.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/core/core.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/ndn/identity.h"

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool has_content(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 ? found.st_size > 0 : errno != ENOENT;
}

int identity_load(const char *folder, struct keyfile *own, struct error *error)
{
    char *path = string_format("%s/" KEYFILE_OF_COORDINATOR, folder);
    int status;
    if (is_missing(path)) {
        *own = (struct keyfile){.name = "coordinator", .role = ROLE_COORDINATOR};
        status = curve_pair_generate(&own->pair, error);
        memcpy(own->coordinator_key, own->pair.public_key, sizeof own->coordinator_key);
    } else if ((status = keyfile_read(path, own, error)) == 0 && own->role != ROLE_COORDINATOR) {
        status = error_set(error, ERROR_INVALID, "%s is a member's key file, not a coordinator's", path);
    }
    free(path);
    return status;
}

static void note_admin(void *context, const struct store_member *member)
{
    *(bool *)context |= member->role == ROLE_ADMIN;
}

/* Leaves the name empty if the key is elsewhere. */
static int find_admin(const char *path, const struct keyfile *own, struct store *store, struct keyfile *admin,
                      struct error *error)
{
    bool has_admin = false;
    if (store->read_members(store, note_admin, &has_admin, error) != 0)
        return ERROR_FAILED;
    if (has_admin && is_missing(path) && own->coordinators.count > 0)
        return 0;
    if (has_admin && has_content(path))
        return keyfile_read(path, admin, error);
    if (keyfile_make(own, "admin", ROLE_ADMIN, admin, error) != 0)
        return ERROR_FAILED;
    unlink(path); /* so that a crash cannot leave a stale key beside a store that has the new one */
    return store->add_member(
        store, &(struct store_member){admin->name, ROLE_ADMIN, .public_key = admin->pair.public_key}, error);
}

/* `spate up` waits for a new file, but on a full disk one that is right already will do. */
static int update(const char *path, const struct keyfile *key, struct error *error)
{
    int status = keyfile_write(path, key, error);
    if (status == 0)
        return 0;
    struct keyfile stored;
    bool is_current = keyfile_read(path, &stored, NULL) == 0 && strcmp(stored.address, key->address) == 0 &&
                      strcmp(stored.coordinator_key, key->coordinator_key) == 0 &&
                      strcmp(stored.pair.public_key, key->pair.public_key) == 0;
    return is_current ? 0 : status;
}

/* The coordinator never uses the file, so it can start without it on a full disk. */
static void publish_cluster_key(const char *folder, const struct keyfile *own)
{
    char *path = string_format("%s/cluster.pub", folder);
    struct ndn_identity cluster;
    ndn_identity_derive(&cluster, spate_bytes(own->pair.secret_key, strlen(own->pair.secret_key)),
                        CORE_CLUSTER_PURPOSE);
    struct ndn_key stored;
    struct error error;
    bool is_current = ndn_key_read(&stored, path, NULL) == 0 && ndn_key_equals(&stored, &cluster.key);
    if (!is_current && ndn_key_write(&cluster.key, path, &error) != 0)
        log_line("%s", error.message);
    ndn_identity_fini(&cluster);
    free(path);
}

int identity_list_coordinators(const char *folder, const struct roster *roster, struct error *error)
{
    char *path = string_format("%s/admin.key", folder);
    struct keyfile admin;
    int status = 0;
    if (keyfile_read(path, &admin, NULL) == 0 && !roster_equals(&admin.coordinators, roster)) {
        admin.coordinators = *roster;
        status = keyfile_write(path, &admin, error);
    }
    free(path);
    return status;
}

int identity_publish(const char *folder, const struct keyfile *own, struct store *store, struct error *error)
{
    char *own_path = string_format("%s/" KEYFILE_OF_COORDINATOR, folder);
    char *admin_path = string_format("%s/admin.key", folder);
    struct keyfile admin = {0};
    int status = update(own_path, own, error);
    if (status == 0) {
        publish_cluster_key(folder, own);
        status = find_admin(admin_path, own, store, &admin, error);
    }
    if (status == 0 && *admin.name) {
        admin.coordinators = own->coordinators;
        memcpy(admin.address, own->address, sizeof admin.address);
        if (strcmp(admin.next_coordinator_key, own->pair.public_key) == 0)
            *admin.next_coordinator_key = '\0';
        memcpy(admin.coordinator_key, own->pair.public_key, sizeof admin.coordinator_key);
        status = update(admin_path, &admin, error);
    }
    free(admin_path);
    free(own_path);
    return status;
}
