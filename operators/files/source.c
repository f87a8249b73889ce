#include "operators/files/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/buffer.h"
#include "engine/base/memory.h"
#include "operators/files/compression.h"

enum {
    READ_BYTES = 256 << 10, /* stays in the cache while it is parsed */
    MAX_READ_BYTES = 2 << 20,
    MAX_UTF8_PER_BYTE = 4,
};

struct source {
    const char *path;
    const char *encoding;
    bool raw;
    int descriptor;
    bool is_regular;
    bool is_identified; /* its first bytes have been looked at */
    bool is_converted;
    bool has_ended;
    bool awaits_more;
    bool knows_compression;
    struct unpacker *unpacker;
    struct buffer packed; /* also the first bytes, until they show whether they are compressed */
    size_t packed_used;
    bool can_unpack;                     /* without reading */
    uint64_t file_bytes, unpacked_bytes; /* so far */
    iconv_t converter;
    struct buffer unconverted; /* also the first bytes, until they are identified */
    struct buffer window;
    uint64_t window_offset;
    uint64_t wanted_offset;
};

/* What a file's first bytes give away. In the pattern, '?' is any printable ASCII byte. */
struct signature {
    const char *pattern;
    size_t size;
    const char *encoding;
    const char *kind; /* of a file that is not text */
    const char *tool; /* that unpacks it */
};

#define PATTERN(text) .pattern = (text), .size = sizeof(text) - 1

static const struct signature signatures[] = {
    {PATTERN("\xef\xbb\xbf"), .encoding = "UTF-8"},
    {PATTERN("\xff\xfe\0\0"), .encoding = "UTF-32LE"},
    {PATTERN("\0\0\xfe\xff"), .encoding = "UTF-32BE"},
    {PATTERN("\xff\xfe"), .encoding = "UTF-16LE"},
    {PATTERN("\xfe\xff"), .encoding = "UTF-16BE"},
    {PATTERN("?\0?\0"), .encoding = "UTF-16LE"},
    {PATTERN("\0?\0?"), .encoding = "UTF-16BE"},
    {PATTERN("\x1f\x8b\x08"), .kind = "compressed twice", .tool = "zcat"},
    {PATTERN("\x28\xb5\x2f\xfd"), .kind = "compressed twice", .tool = "zstdcat"},
    {PATTERN("\xfd"
             "7zXZ"),
     .kind = "compressed with xz", .tool = "xzcat"},
    {PATTERN("BZh?1AY&SY"), .kind = "compressed with bzip2", .tool = "bzcat"},
    {PATTERN("\x04\x22\x4d\x18"), .kind = "compressed with LZ4", .tool = "lz4cat"},
    {PATTERN("PK\x03\x04"), .kind = "a compressed zip archive or a spreadsheet"},
    {PATTERN("\xd0\xcf\x11\xe0"), .kind = "a spreadsheet or another Office file"},
    {PATTERN("PAR1\x15"), .kind = "a Parquet file"},
};

static bool open_converter(const char *encoding, iconv_t *converter)
{
    *converter = iconv_open("UTF-8", encoding);
    return (intptr_t)*converter != -1;
}

bool source_knows_encoding(const char *encoding)
{
    iconv_t converter;
    return *encoding && open_converter(encoding, &converter) && iconv_close(converter) == 0;
}

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *source_name(const char *path)
{
    return is_standard_input(path) ? "stdin" : path;
}

int source_open_file(const char *path)
{
    /* Opening a FIFO would otherwise wait for a writer. */
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

struct source *source_open(const char *path, const char *encoding, bool raw, struct error *error)
{
    int descriptor =
        is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : source_open_file(path);
    if (descriptor < 0) {
        error_format_errno(error, "cannot open %s", source_name(path));
        return NULL;
    }
    return source_adopt(descriptor, path, encoding, raw);
}

struct source *source_adopt(int descriptor, const char *path, const char *encoding, bool raw)
{
    struct stat found;
    struct source *source = memory_new(1, sizeof *source);
    *source = (struct source){.path = path,
                              .encoding = encoding,
                              .raw = raw,
                              .descriptor = descriptor,
                              .is_regular = fstat(descriptor, &found) == 0 && S_ISREG(found.st_mode)};
    buffer_reserve(&source->window, 1);
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->is_converted)
        iconv_close(source->converter);
    close(source->descriptor);
    unpacker_free(source->unpacker);
    buffer_fini(&source->packed);
    buffer_fini(&source->unconverted);
    buffer_fini(&source->window);
    free(source);
}

int source_descriptor(const struct source *source)
{
    return source->descriptor;
}

bool source_is_repeatable(const struct source *source)
{
    return source->is_regular && !is_standard_input(source->path);
}

bool source_is_plain(const struct source *source)
{
    return source_is_repeatable(source) && source->is_identified && !source->is_converted &&
           !source->unpacker;
}

void source_await_more(struct source *source, bool awaits)
{
    source->awaits_more = awaits;
}

uint64_t source_file_offset(const struct source *source)
{
    return source->file_bytes;
}

static size_t bytes_before_wanted(const struct source *source)
{
    return MIN_OF(source->wanted_offset - source->window_offset, source->window.size);
}

spate_string source_view(struct source *source, uint64_t offset, bool *is_last)
{
    assert(offset >= source->wanted_offset);
    source->wanted_offset = offset;
    size_t skipped = bytes_before_wanted(source);
    *is_last = source->has_ended;
    return (spate_string){source->window.data + skipped, source->window.size - skipped};
}

static uint64_t unread_bytes(const struct source *source)
{
    struct stat found;
    if (source->is_regular && fstat(source->descriptor, &found) == 0) {
        off_t unread = found.st_size - lseek(source->descriptor, 0, SEEK_CUR);
        return (uint64_t)MAX_OF(unread, 0);
    }
    int waiting = 0;
    return ioctl(source->descriptor, FIONREAD, &waiting) == 0 ? (uint64_t)waiting : 0;
}

uint64_t source_bytes_left(const struct source *source)
{
    uint64_t buffered = source->window.size - bytes_before_wanted(source);
    if (!source->unpacker)
        return buffered + unread_bytes(source);
    size_t held = source->packed.size - source->packed_used;
    double ratio = (double)source->unpacked_bytes / (double)MAX_OF(source->file_bytes - held, 1);
    return buffered + (uint64_t)(ratio * (double)(held + unread_bytes(source)));
}

/* Whether the bytes agree with the signature, as far as they go. */
static bool agrees(const struct signature *signature, const struct buffer *first)
{
    for (size_t i = 0; i < MIN_OF(signature->size, first->size); i++) {
        char byte = first->data[i];
        if (signature->pattern[i] == '?' ? byte < ' ' || byte > '~' : byte != signature->pattern[i])
            return false;
    }
    return true;
}

static int adopt_signature(struct source *source, const struct signature *signature, struct error *error)
{
    const char *name = source_name(source->path);
    if (signature->tool)
        return error_set(error, ERROR_INVALID, "%s is %s; unpack it, or pipe it through %s and read \"-\"",
                         name, signature->kind, signature->tool);
    if (signature->kind)
        return error_set(error, ERROR_INVALID, "%s is %s, not text; unpack it or export it as CSV", name,
                         signature->kind);
    bool is_mark = !memchr(signature->pattern, '?', signature->size);
    if (source->raw || (!is_mark && source->encoding))
        return 0;
    if (is_mark)
        buffer_consume(&source->unconverted, signature->size);
    source->encoding = strcmp(signature->encoding, "UTF-8") == 0 ? NULL : signature->encoding;
    return 0;
}

/* Leaves the source unidentified while more bytes could change the answer. */
static int identify(struct source *source, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        if (!agrees(&signatures[i], &source->unconverted))
            continue;
        if (source->unconverted.size >= signatures[i].size) {
            if (adopt_signature(source, &signatures[i], error))
                return ERROR_INVALID;
            break;
        }
        if (!source->has_ended)
            return 0;
    }
    source->is_identified = true;
    if (source->encoding) {
        source->is_converted = open_converter(source->encoding, &source->converter);
        return source->is_converted ? 0
                                    : error_from_errno(error, "cannot convert %s from %s",
                                                       source_name(source->path), source->encoding);
    }
    buffer_fini(&source->window);
    source->window = source->unconverted;
    source->unconverted = (struct buffer){0};
    return 0;
}

/* How many bytes to pass over where there is no character, so as to stay in step. */
static size_t unit_bytes(const char *encoding)
{
    return strcasestr(encoding, "UTF-32") ? 4 : strcasestr(encoding, "UTF-16") ? 2 : 1;
}

/* What is not valid in the encoding becomes a byte that is not valid in UTF-8, for the parser to report. */
static void convert(struct source *source)
{
    char *from = source->unconverted.data;
    size_t left = source->unconverted.size;
    while (left > 0) {
        size_t room = (left + 4) * MAX_UTF8_PER_BYTE;
        char *to = buffer_reserve(&source->window, room);
        int problem = iconv(source->converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        source->window.size = (size_t)(to - source->window.data);
        if (problem == EINVAL && !source->has_ended)
            break;
        if (problem && problem != E2BIG) {
            size_t skipped = MIN_OF(unit_bytes(source->encoding), left);
            buffer_append_byte(&source->window, '\xff');
            from += skipped;
            left -= skipped;
        }
    }
    buffer_consume(&source->unconverted, source->unconverted.size - left);
}

/* Seeks to one byte before the wanted ones, so that reading shows whether the file still reaches them. */
static void drop_unwanted(struct source *source)
{
    size_t dropped = bytes_before_wanted(source);
    buffer_consume(&source->window, dropped);
    source->window_offset += dropped;
    uint64_t gap = source->wanted_offset - source->window_offset;
    if (gap > 1 && source_is_plain(source) && lseek(source->descriptor, (off_t)gap - 1, SEEK_CUR) >= 0) {
        source->window_offset += gap - 1;
        source->file_bytes += gap - 1;
    }
}

static enum source_result read_file(struct source *source, struct buffer *target, size_t most,
                                    struct error *error)
{
    /* Standard input is shared with other processes, so it cannot be made non-blocking. */
    if (!source->is_regular && poll(&(struct pollfd){.fd = source->descriptor, .events = POLLIN}, 1, 0) <= 0)
        return SOURCE_BLOCKED;
    ssize_t size = read(source->descriptor, buffer_reserve(target, most), most);
    if (size < 0 ? errno == EAGAIN || errno == EINTR : size == 0 && source->awaits_more)
        return SOURCE_BLOCKED;
    if (size < 0) {
        error_format_errno(error, "cannot read %s", source_name(source->path));
        return SOURCE_FAILED;
    }
    target->size += (size_t)size;
    source->file_bytes += (size_t)size;
    source->has_ended = size == 0;
    return SOURCE_READ;
}

/* However well the data was compressed, it gives out no more than `most`. */
static enum source_result unpack(struct source *source, struct buffer *target, size_t most,
                                 struct error *error)
{
    if (!source->can_unpack) {
        source->packed.size = source->packed_used = 0;
        enum source_result result = read_file(source, &source->packed, READ_BYTES, error);
        if (result != SOURCE_READ)
            return result;
    }
    spate_string rest = {source->packed.data + source->packed_used,
                         source->packed.size - source->packed_used};
    size_t before = target->size;
    if (source->has_ended ? unpacker_check_end(source->unpacker, error)
                          : unpacker_run(source->unpacker, &rest, target, most, error)) {
        error_prefix(error, "cannot read %s", source_name(source->path));
        return SOURCE_FAILED;
    }
    source->packed_used = source->packed.size - rest.size;
    source->unpacked_bytes += target->size - before;
    source->can_unpack = target->size - before == most;
    return SOURCE_READ;
}

static enum source_result read_first_bytes(struct source *source, struct error *error)
{
    enum source_result result = read_file(source, &source->packed, READ_BYTES, error);
    spate_string first = {source->packed.data, source->packed.size};
    if (result != SOURCE_READ || (compression_may_begin(first) && !source->has_ended))
        return result;
    source->knows_compression = true;
    enum compression compression = compression_of_content(first);
    if (compression == COMPRESSION_NONE) {
        source->unconverted = source->packed;
        source->packed = (struct buffer){0};
        return SOURCE_READ;
    }
    source->unpacker = unpacker_new(compression);
    source->can_unpack = true;
    return unpack(source, &source->unconverted, READ_BYTES, error);
}

enum source_result source_read(struct source *source, struct error *error)
{
    drop_unwanted(source);
    bool is_direct = source->is_identified && !source->is_converted;
    struct buffer *target = is_direct ? &source->window : &source->unconverted;
    /* A long row is scanned again after each read, so those grow with it. */
    size_t most = CLAMP(source->window.size, READ_BYTES, MAX_READ_BYTES);
    enum source_result result = !source->knows_compression ? read_first_bytes(source, error)
                                : source->unpacker         ? unpack(source, target, most, error)
                                                           : read_file(source, target, most, error);
    if (result != SOURCE_READ || !source->knows_compression)
        return result;
    if (!source->is_identified && identify(source, error))
        return SOURCE_FAILED;
    if (source->is_converted)
        convert(source);
    if (source->has_ended && source->window_offset + source->window.size < source->wanted_offset) {
        error_format(error, ERROR_INVALID, "%s is now shorter than the %llu bytes that were read from it",
                     source_name(source->path), (unsigned long long)source->wanted_offset);
        return SOURCE_FAILED;
    }
    return SOURCE_READ;
}
