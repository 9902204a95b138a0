/* Works through Apache's C client. Its argument is a connect string. */
#include <assert.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

#define OPEN (&ZOO_OPEN_ACL_UNSAFE)

static sem_t connected, fired;
static int last_type;

static void on_state(zhandle_t *zh, int type, int state, const char *path, void *context) {
  if (state == ZOO_CONNECTED_STATE) sem_post(&connected);
}

static void on_change(zhandle_t *zh, int type, int state, const char *path, void *context) {
  if (type == ZOO_SESSION_EVENT) return;
  last_type = type;
  sem_post(&fired);
}

static zhandle_t *open_session(const char *servers) {
  zhandle_t *zh = zookeeper_init(servers, on_state, 120000, NULL, NULL, 0);
  assert(zh != NULL);
  sem_wait(&connected);
  return zh;
}

static void expect_event(int type) {
  sem_wait(&fired);
  assert(last_type == type);
}

static void nodes(zhandle_t *zh) {
  char text[64];
  int size = sizeof text;
  struct Stat stat;
  struct String_vector children;

  assert(zoo_create2(zh, "/c", "one", 3, OPEN, ZOO_PERSISTENT, text, sizeof text, &stat) == ZOK);
  assert(stat.dataLength == 3);
  assert(zoo_wget(zh, "/c", on_change, NULL, text, &size, &stat) == ZOK);
  assert(size == 3 && memcmp(text, "one", 3) == 0);
  assert(zoo_set(zh, "/c", NULL, -1, 5) == ZBADVERSION);
  assert(zoo_set(zh, "/c", NULL, -1, 0) == ZOK);
  expect_event(ZOO_CHANGED_EVENT);
  assert(zoo_get(zh, "/c", 0, text, &size, NULL) == ZOK && size == -1);

  assert(zoo_wget_children(zh, "/c", on_change, NULL, &children) == ZOK && children.count == 0);
  assert(zoo_create(zh, "/c/s-", "", 0, OPEN, ZOO_EPHEMERAL_SEQUENTIAL, text, sizeof text) == ZOK);
  assert(strcmp(text, "/c/s-0000000000") == 0);
  expect_event(ZOO_CHILD_EVENT);
  assert(zoo_delete(zh, "/c", -1) == ZNOTEMPTY);
}

static void multi(zhandle_t *zh) {
  char path[64];
  zoo_op_t ops[2];
  zoo_op_result_t results[2];

  zoo_create_op_init(&ops[0], "/m", "", 0, OPEN, ZOO_PERSISTENT, path, sizeof path);
  zoo_check_op_init(&ops[1], "/c", 0);
  assert(zoo_multi(zh, 2, ops, results) == ZBADVERSION);
  assert(results[0].err == ZOK && results[1].err == ZBADVERSION);
  zoo_check_op_init(&ops[1], "/c", 1);
  assert(zoo_multi(zh, 2, ops, results) == ZOK && strcmp(path, "/m") == 0);
}

int main(int argc, char **argv) {
  struct Stat stat;

  setvbuf(stdout, NULL, _IOLBF, 0);
  zoo_set_debug_level(ZOO_LOG_LEVEL_WARN);
  sem_init(&connected, 0, 0);
  sem_init(&fired, 0, 0);
  zhandle_t *zh = open_session(argv[1]);
  nodes(zh);
  multi(zh);
  assert(zoo_add_auth(zh, "digest", "bob:secret", 10, NULL, NULL) == ZOK);
  assert(zoo_create(zh, "/private", "", 0, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0) == ZOK);

  /* The session, its credential and its watch outlive a server that the test kills. */
  assert(zoo_wexists(zh, "/later", on_change, NULL, &stat) == ZNONODE);
  puts("ready for a restart");
  getchar();
  sem_wait(&connected);
  assert(zoo_set(zh, "/private", "", 0, -1) == ZOK);
  zhandle_t *other = open_session(argv[1]);
  assert(zoo_set(other, "/private", "", 0, -1) == ZNOAUTH);
  assert(zoo_create(other, "/later", "", 0, OPEN, ZOO_PERSISTENT, NULL, 0) == ZOK);
  expect_event(ZOO_CREATED_EVENT);

  assert(zoo_wexists(other, "/c/s-0000000000", on_change, NULL, &stat) == ZOK);
  assert(stat.ephemeralOwner == zoo_client_id(zh)->client_id);
  zookeeper_close(zh);
  expect_event(ZOO_DELETED_EVENT);
  zookeeper_close(other);
  puts("all passed");
  return 0;
}
