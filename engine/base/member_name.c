#include "engine/base/member_name.h"

#include <string.h>

int member_name_check(const char *name, struct error *error)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@");
    if (size == 0 || size >= MEMBER_NAME_BYTES || name[size] != '\0' || name[0] == '-' || name[0] == '.')
        return error_set(error, ERROR_INVALID,
                         "'%.100s' cannot name a member: use 1 to %d letters, digits, '_', '-', '.' or '@', "
                         "and do not start with '-' or '.'",
                         name, MEMBER_NAME_BYTES - 1);
    return 0;
}
