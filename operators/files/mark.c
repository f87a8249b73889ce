#include "operators/files/mark.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SAMPLE_COUNT = 8,
    SAMPLE_BYTES = 4096,
};

static int digest_samples(int descriptor, uint64_t size, uint64_t *digest)
{
    char sample[SAMPLE_BYTES];
    size_t length = MIN_OF(size, SAMPLE_BYTES);
    uint64_t last_start = size - length, stride = last_start / (SAMPLE_COUNT - 1) + 1;
    *digest = 0;
    for (uint64_t start = 0;; start = MIN_OF(start + stride, last_start)) {
        ssize_t got = pread(descriptor, sample, length, (off_t)start);
        if (got < 0)
            return -1;
        *digest = XXH3_64bits_withSeed(sample, (size_t)got, *digest);
        if (start == last_start)
            return 0;
    }
}

int mark_take(int descriptor, struct file_mark *mark)
{
    struct stat found;
    if (fstat(descriptor, &found) != 0)
        return -1;
    *mark = (struct file_mark){.size = (uint64_t)found.st_size, .inode = found.st_ino};
    return digest_samples(descriptor, mark->size, &mark->digest);
}

enum mark_match mark_compare(int descriptor, const struct file_mark *mark)
{
    struct stat found;
    uint64_t digest;
    if (fstat(descriptor, &found) != 0 || digest_samples(descriptor, mark->size, &digest) != 0)
        return MARK_UNREADABLE;
    if ((uint64_t)found.st_size < mark->size)
        return MARK_SHORTER;
    if (digest != mark->digest)
        return MARK_DIFFERENT;
    return (uint64_t)found.st_size == mark->size ? MARK_SAME : MARK_LONGER;
}
