#include "coordinator/vault/board_file.h"

#include <xxhash.h>

#include "engine/base/memory.h"
#include "engine/base/protobuf.h"

enum {
    BOARD_VERSION = 1,
    MAX_FILE_BYTES = 64 << 20
};

struct header {
    char magic[4];
    uint32_t version;
    uint64_t checksum;
};

#define MAGIC              \
    {                      \
        'S', 'P', 'B', 'D' \
    }

static int unpack(const char *path, const struct buffer *content, Spate__Board **board, struct error *error)
{
    struct header header = {0};
    memcpy(&header, content->data, MIN_OF(content->size, sizeof header));
    const uint8_t *body = (const uint8_t *)content->data + sizeof header;
    size_t size = content->size - sizeof header;
    bool is_board =
        content->size >= sizeof header && memcmp(header.magic, (char[])MAGIC, sizeof header.magic) == 0;
    if (is_board && header.version > BOARD_VERSION)
        return error_set(error, ERROR_FAILED, "%s has version %u, and this Spate reads up to version %d",
                         path, header.version, BOARD_VERSION);
    if (!is_board || header.checksum != XXH3_64bits(body, size) ||
        !(*board = spate__board__unpack(NULL, size, body)))
        return error_set(error, ERROR_FAILED,
                         "%s, which holds security punctuations and policies, is damaged", path);
    return 0;
}

int board_file_read(struct storage *storage, const char *folder, Spate__Board **board, struct error *error)
{
    *board = NULL;
    char *path = string_format("%s/board", folder);
    struct buffer content = {0};
    buffer_reserve(&content, sizeof(struct header));
    int status = storage_read(storage, path, MAX_FILE_BYTES, &content, error);
    if (status == 0)
        status = unpack(path, &content, board, error);
    buffer_fini(&content);
    free(path);
    return status && status != STORAGE_ABSENT ? ERROR_FAILED : 0;
}

int board_file_write(struct storage *storage, const char *folder, const Spate__Board *board,
                     struct error *error)
{
    struct header header = {MAGIC, BOARD_VERSION, 0};
    struct buffer content = {0};
    buffer_append(&content, &header, sizeof header);
    protobuf_append(&content, &board->base);
    header.checksum = XXH3_64bits(content.data + sizeof header, content.size - sizeof header);
    memcpy(content.data, &header, sizeof header);
    char *path = string_format("%s/board", folder);
    int status = storage_make_folder(storage, folder, error) ||
                 storage_write(storage, path, content.data, content.size, error);
    buffer_fini(&content);
    free(path);
    return status ? ERROR_FAILED : 0;
}

int board_file_copy(struct storage *storage, const char *from, const char *to, struct error *error)
{
    Spate__Board *board;
    int status = board_file_read(storage, from, &board, error) ||
                 (board && board_file_write(storage, to, board, error));
    protobuf_free(board);
    return status ? ERROR_FAILED : 0;
}
