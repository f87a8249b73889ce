#include "worker/key_watch.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/base/log.h"
#include "engine/base/memory.h"

/* Only a regular file, since reading a FIFO would block. */
static bool read_key(const struct key_watch *watch, const char *suffix, struct keyfile *key)
{
    if (!watch->path)
        return false;
    char *path = string_format("%s%s", watch->path, suffix);
    struct stat file;
    bool is_read = stat(path, &file) == 0 && S_ISREG(file.st_mode) && keyfile_read(path, key, NULL) == 0 &&
                   strcmp(key->name, watch->stored.name) == 0;
    free(path);
    return is_read;
}

static bool take_if_new(struct uplink *uplink, const struct keyfile *key)
{
    if (keyfile_has_same_keys(key, &uplink->key))
        return false;
    log_line("Worker %s has taken new keys.", key->name);
    uplink_change_keys(uplink, key);
    return true;
}

bool key_watch_check(struct key_watch *watch, struct uplink *uplink)
{
    struct keyfile key;
    if (!read_key(watch, "", &key) || keyfile_has_same_keys(&key, &watch->stored))
        return false;
    watch->stored = key;
    return take_if_new(uplink, &key);
}

/* In this order, because the next key goes only once the file has it. */
bool key_watch_recover(struct key_watch *watch, struct uplink *uplink)
{
    struct keyfile key;
    return (read_key(watch, KEYFILE_NEXT_SUFFIX, &key) && take_if_new(uplink, &key)) ||
           key_watch_check(watch, uplink);
}
