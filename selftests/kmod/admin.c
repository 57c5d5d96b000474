// SPDX-License-Identifier: GPL-2.0-only
/* Netlink with and without privilege; quotas; and what the module tells of its clients. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "admin.h"

#define ALICE 1001
#define BOB 1002

FIXTURE(admin)
{
	struct sluice_admin *admin;
};

FIXTURE_SETUP(admin)
{
	struct sluice_device_config config = SLUICE_DEVICE_CONFIG_INIT;
	struct sluice_device_record created;

	config.size = POOL_SIZE;
	ASSERT_TRUE(all_gone());
	ASSERT_OK(sluice_admin_open(&self->admin));
	ASSERT_OK(sluice_admin_create(self->admin, &config, &created));
	ASSERT_EQ(1, created.config.device);
	ASSERT_EQ(0, chmod("/dev/sluice1", 0666));
}

FIXTURE_TEARDOWN(admin)
{
	sluice_admin_destroy(self->admin, 1);
}

/* Opens a client as @uid, and goes back to being root. */
static struct sluice_device *open_as(uid_t uid)
{
	struct sluice_device *device = NULL;

	if (!setresuid(uid, uid, 0))
		sluice_device_open("/dev/sluice1", NULL, &device);
	return setresuid(0, 0, 0) ? NULL : device;
}

static int take(struct sluice_device *device, uint64_t size)
{
	struct sluice_buffer *buffer;

	return sluice_buffer_alloc(device, size, &buffer);
}

TEST_F(admin, changes_need_privilege)
{
	struct sluice_device_config config = SLUICE_DEVICE_CONFIG_INIT;
	struct sluice_admin *admins[2] = { self->admin };

	/* Not even a socket that root opened helps. */
	ASSERT_EQ(0, setresuid(ALICE, ALICE, 0));
	ASSERT_OK(sluice_admin_open(&admins[1]));
	for (int i = 0; i < 2; i++) {
		EXPECT_FAILS(-EPERM, "CAP_SYS_ADMIN", create(admins[i], &config));
		EXPECT_FAILS(-EPERM, "CAP_SYS_ADMIN", sluice_admin_destroy(admins[i], 1));
		EXPECT_FAILS(-EPERM, "CAP_SYS_ADMIN", sluice_admin_attach(admins[i], 1, "x", 0));
		EXPECT_FAILS(-EPERM, "CAP_SYS_ADMIN", sluice_admin_detach(admins[i], 1, "x"));
		EXPECT_FAILS(-EPERM, "CAP_SYS_ADMIN",
			     sluice_admin_set_quota(admins[i], 1, ALICE, GiB));
		EXPECT_FAILS(-EPERM, "CAP_NET_ADMIN", sluice_admin_listen(admins[i]));
	}
	ASSERT_EQ(0, setresuid(0, 0, 0));
	EXPECT_FAILS(-ENOENT, "no free", sluice_admin_attach(self->admin, 1, "x", 0));
	EXPECT_FAILS(-ENOENT, "no such", sluice_admin_detach(self->admin, 1, "x"));
}

/* Returns 0 if root in a user namespace of its own is refused, and shares its maker's quota. */
static int try_in_namespace(void)
{
	struct sluice_device *device;
	struct sluice_admin *admin;

	if (sluice_admin_open(&admin) || sluice_admin_destroy(admin, 1) != -EPERM)
		return 1;
	return sluice_device_open("/dev/sluice1", NULL, &device) || take(device, 1) != -ENOMEM;
}

static int become_subordinate_of(uid_t uid)
{
	pid_t self = getpid();
	char path[64];
	int go[2];

	/* No namespace can be made inside a chroot, which the guest runs its command in. */
	if (chroot("/proc/1/root") || pipe(go))
		return 2;
	if (!fork()) {
		close(go[1]);
		sprintf(path, "/proc/%d/uid_map", self);
		_exit(read(go[0], go, 1) != 1 || !write_text(path, "0 100000 1"));
	}
	if (setuid(uid) || unshare(CLONE_NEWUSER) || write(go[1], "", 1) != 1 || wait(NULL) < 0 ||
	    setuid(0))
		return 3;
	return try_in_namespace();
}

TEST_F(admin, a_quota_covers_all_of_a_users_clients)
{
	struct sluice_device *first = open_as(ALICE), *second = open_as(ALICE), *bob = open_as(BOB);
	struct sluice_buffer *buffer;

	ASSERT_OK(sluice_admin_set_quota(self->admin, 1, SLUICE_UNSET, 2 * PAGE));
	ASSERT_OK(sluice_admin_set_quota(self->admin, 1, BOB, 3 * PAGE));
	EXPECT_EQ(2 * PAGE, info_of(first).total_bytes);
	ASSERT_OK(sluice_buffer_alloc(first, PAGE, &buffer) ?: take(second, PAGE));
	EXPECT_EQ(0, info_of(first).free_bytes);
	EXPECT_FAILS(-ENOMEM, "quota", take(open_as(ALICE), 1));
	EXPECT_EQ(0, IN_CHILD(become_subordinate_of(ALICE)));
	EXPECT_FAILS(-ENOMEM, "quota", take(bob, 4 * PAGE));
	EXPECT_EQ(0, take(bob, 3 * PAGE));
	sluice_buffer_destroy(buffer);
	EXPECT_EQ(0, take(second, PAGE));

	ASSERT_OK(sluice_admin_set_quota(self->admin, 1, ALICE, SLUICE_NO_QUOTA));
	EXPECT_EQ(0, take(first, PAGE));
	ASSERT_OK(sluice_admin_set_quota(self->admin, 1, ALICE, 0));
	EXPECT_FAILS(-ENOMEM, "quota", take(first, PAGE));
}

TEST_F(admin, a_user_sees_only_their_own_clients)
{
	struct sluice_device *bob = open_as(BOB);
	struct sluice_admin *admin;
	struct sluice_survey s;

	/* More than one buffer of a dump holds. */
	for (int i = 0; i < 300; i++)
		ASSERT_NE(NULL, open_as(ALICE));
	ASSERT_OK(take(bob, PAGE) ?: sluice_admin_survey(self->admin, &s));
	ASSERT_EQ(301, s.nr_clients);
	for (size_t i = 1; i < s.nr_clients; i++)
		ASSERT_TRUE(s.clients[i].client > s.clients[i - 1].client &&
			    s.clients[i].uid == ALICE);
	EXPECT_EQ(3, s.nr_users); /* with root, on sluice0 */

	ASSERT_EQ(0, setresuid(BOB, BOB, 0));
	ASSERT_OK(sluice_admin_open(&admin) ?: sluice_admin_survey(admin, &s));
	ASSERT_EQ(0, setresuid(0, 0, 0));
	ASSERT_TRUE(s.nr_devices == 2 && s.nr_users == 1 && s.nr_clients == 1);
	EXPECT_EQ(PAGE, s.devices[1].counters.committed_bytes);
	EXPECT_EQ(POOL_SIZE - PAGE, s.devices[1].free_bytes);
	EXPECT_TRUE(s.users[0].uid == BOB && s.users[0].committed_bytes == PAGE);
	EXPECT_TRUE(s.clients[0].uid == BOB && s.clients[0].pid == getpid());
	EXPECT_STREQ("admin", s.clients[0].name);

	/* Bob's socket, in Alice's hands. */
	ASSERT_EQ(0, setresuid(ALICE, ALICE, 0));
	ASSERT_OK(sluice_admin_survey(admin, &s));
	ASSERT_EQ(0, setresuid(0, 0, 0));
	EXPECT_EQ(0, s.nr_users + s.nr_clients);
}

TEST_F(admin, events_say_what_went_wrong_and_for_whom)
{
	struct sluice_device_event event;
	struct rig rig;

	ASSERT_LE(0, sluice_admin_listen(self->admin));
	EXPECT_EQ(-ENOMEM, take(open_as(BOB), GiB));
	ASSERT_TRUE(await_event(self->admin, SLUICE_EVENT_NO_MEMORY, &event));
	EXPECT_TRUE(event.device == 1 && event.uid == BOB && event.pid == getpid() &&
		    event.bytes == GiB);

	ASSERT_OK(rig_open_on(&rig, "/dev/sluice1", true) ?: rig_launch_endless(&rig, 10));
	EXPECT_TRUE(await_event(self->admin, SLUICE_EVENT_TIMEOUT, &event) && event.uid == 0);
	ASSERT_OK(sluice_admin_set_quota(self->admin, 1, 0, PAGE));
	EXPECT_EQ(-ENOMEM, take(rig.device, 1));
	EXPECT_TRUE(await_event(self->admin, SLUICE_EVENT_OVER_QUOTA, &event));
	ASSERT_OK(sluice_admin_destroy(self->admin, 1));
	ASSERT_TRUE(await_event(self->admin, SLUICE_EVENT_DEVICE_REMOVED, &event));
	EXPECT_TRUE(event.device == 1 && event.client == SLUICE_UNSET);
}

TEST_F(admin, a_user_cannot_crowd_events_out)
{
	struct sluice_device_event event;
	struct sluice_buffer *buffer;

	ASSERT_LE(0, sluice_admin_listen(self->admin));
	ASSERT_OK(sluice_buffer_create(open_as(BOB), GiB, &buffer));
	for (int i = 0; i < 500; i++)
		ASSERT_EQ(-ENOMEM, sluice_buffer_commit(buffer, 0, GiB));
	ASSERT_OK(sluice_admin_destroy(self->admin, 1));
	EXPECT_TRUE(await_event(self->admin, SLUICE_EVENT_DEVICE_REMOVED, &event));
}

TEST_F(admin, there_is_a_most_devices)
{
	struct sluice_device_config config = SLUICE_DEVICE_CONFIG_INIT;
	struct sluice_survey survey;

	for (int i = 2; i < SLUICE_MAX_DEVICES; i++)
		ASSERT_OK(create(self->admin, &config));
	EXPECT_EQ(-EEXIST, create(self->admin, &config));
	EXPECT_TRUE(!sluice_admin_survey(self->admin, &survey) &&
		    survey.nr_devices == SLUICE_MAX_DEVICES);
	for (int i = 2; i < SLUICE_MAX_DEVICES; i++)
		EXPECT_EQ(0, sluice_admin_destroy(self->admin, i));
}

TEST(fdinfo_has_the_clients_counters)
{
	struct raw raw;
	char path[64];

	ASSERT_EQ(0, raw_open(&raw, plain_copy(100, 0)) ?: raw_launch(&raw) ?: raw_wait(&raw));
	sprintf(path, "/proc/self/fdinfo/%d", raw.fd);
	EXPECT_EQ(0, read_key(path, "sluice_device:"));
	EXPECT_LT(0, read_key(path, "sluice_client:"));
	EXPECT_EQ(2 * PAGE, read_key(path, "sluice_committed_bytes:"));
	EXPECT_EQ(1, read_key(path, "sluice_ioctl_launches:"));
	EXPECT_EQ(100, read_key(path, "sluice_cpu_bytes:"));
}

#define TRACING "/sys/kernel/tracing"

TEST(launches_are_traced)
{
	struct raw raw;

	if (!exists(TRACING))
		SKIP(return, "this kernel is built without tracing");
	mount("tracefs", TRACING, "tracefs", 0, NULL);
	ASSERT_TRUE(write_text(TRACING "/events/sluice/enable", "1"));
	EXPECT_EQ(0, raw_open(&raw, plain_copy(123, 0)) ?: raw_launch(&raw) ?: raw_wait(&raw));
	ASSERT_TRUE(write_text(TRACING "/events/sluice/enable", "0"));
	EXPECT_EQ(123, read_key(TRACING "/trace", "queue=3 ticket=1 context=2 bytes="));
	EXPECT_EQ(123, read_key(TRACING "/trace", "ticket=1 status=0 engine_bytes=0 cpu_bytes="));
}

TEST_HARNESS_MAIN
