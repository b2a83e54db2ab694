# The first process of a test host. It starts in new namespaces, builds the host's root, moves into it, and then
# waits for its input to close. When it ends, the kernel removes the host's processes, mounts and network.
set -euo pipefail
shopt -s dotglob
umask 022
[ $$ = 1 ]
mount() { command mount --no-mtab "$@"; }

layers=$DIRECTORY/layers
root=$layers/root
mount -t tmpfs -o mode=755 none "$layers"
mkdir -p "$root" "$layers"/{work,upper/{etc,var}}

# Only this machine's programs and their settings show through. In an upper layer, device 0:0 hides a name.
hidden=(etc/{ssh,sudoers,sudoers.d,profile.d,environment,hosts,hostname,resolv.conf} var/{log,tmp,mail,spool,home})
for path in /*; do
  case $path in /bin | /sbin | /lib* | /usr | /etc | /var) ;; *) hidden+=("${path#/}") ;; esac
done
mknod "$layers/hidden" c 0 0
for path in "${hidden[@]}"; do ln "$layers/hidden" "$layers/upper/$path"; done
mount -t overlay -o "lowerdir=/,upperdir=$layers/upper,workdir=$layers/work" overlay "$root"

cd "$root"
mkdir -p dev proc sys home mnt srv old run/sshd opt/test-host etc/{ssh/sshd_config.d,sudoers.d,profile.d} var/{mail,spool}
mkdir -m 700 root
mkdir -m 1777 tmp var/tmp run/lock
# Servers expect their log folders.
(cd / && find var/log -type d -print0 | tar -c --null --no-recursion -T -) | tar -xp

mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
# Of the kernel's settings, only the network's belong to this host.
mount --bind proc/sys/net proc/sys/net
mount --rbind -o ro proc/sys proc/sys
[ ! -e proc/sysrq-trigger ] || mount --bind -o ro proc/sysrq-trigger proc/sysrq-trigger

mount -t tmpfs -o mode=755 none dev
cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
[ ! -e /dev/loop-control ] || cp -a /dev/loop* dev
mknod -m 666 dev/ptmx c 5 2
mkdir -m 1777 dev/pts dev/shm
# A terminal that the lab or a `spawn:` target opened outside must have a name here too, or sudo takes it for none.
mount --bind /dev/pts dev/pts

mkdir -p "./$DIRECTORY/shared"
mount --bind "$DIRECTORY/shared" "./$DIRECTORY/shared"
: >opt/test-host/castellan
mount --bind -o ro "$CASTELLAN" opt/test-host/castellan
[ -z "$LOCALE_FILES" ] || cp -r --remove-destination "$LOCALE_FILES/usr" .
ssh-keygen -q -t ed25519 -N '' -C '' -f "$DIRECTORY/id"
ssh-keygen -q -t ed25519 -N '' -C '' -f etc/ssh/ssh_host_ed25519_key
echo "test-host $(<etc/ssh/ssh_host_ed25519_key.pub)" >"$DIRECTORY/known_hosts"
public_key=$(<"$DIRECTORY/id.pub")

pivot_root . old
cd /
umount --lazy /old
rmdir /old
# From here on, no path leads to this machine's files.

hostname "$NAME"
ip link set lo up
echo "$NAME" >/etc/hostname
printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$NAME" >/etc/hosts
echo "LANG=$LOCALE" >/etc/default/locale
: >/etc/environment
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d

sed -i -E '/^(ops|app|svc):/d' /etc/{passwd,shadow,group,gshadow}
printf '%s\n' "ops:x:2001:2001::/home/ops:$LOGIN_SHELL" app:x:2002:2002::/home/app:/bin/bash \
  svc:x:899:899::/nonexistent:/usr/sbin/nologin >>/etc/passwd
printf '%s\n' ops:x:2001: app:x:2002: svc:x:899: >>/etc/group
printf '%s:!:19000::::::\n' ops app svc >>/etc/shadow
printf '%s:!::\n' ops app svc >>/etc/gshadow
printf '%s\n' "root:$ROOT_PASSWORD" "ops:$OPS_PASSWORD" "app:$APP_PASSWORD" | chpasswd --crypt-method SHA512
cp -r /etc/skel /home/ops
cp -r /etc/skel /home/app
mkdir -m 700 /home/ops/.ssh
echo "$public_key" >/home/ops/.ssh/authorized_keys
# Without this file, zsh greets a new user with a menu.
: >/home/ops/.zshrc
chown -R ops: /home/ops
chown -R app: /home/app
[ "$LOGIN_SHELL" != /bin/ash ] || ln -sf busybox /bin/ash

cat >/etc/sudoers <<END
Defaults env_reset, use_pty, secure_path="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
root ALL=(ALL:ALL) ALL
$SUDOERS
@includedir /etc/sudoers.d
END
chmod 440 /etc/sudoers

# Every way in starts with this program. This machine has none of that name, so a way in that missed the host fails.
# The clock and the kernel's modules are this machine's, and stay out of root's reach.
cat >/opt/test-host/enter <<'END'
#!/bin/sh
exec setpriv --bounding-set -sys_time,-sys_module,-sys_rawio "$@"
END
cat >/opt/test-host/as-user <<'END'
#!/bin/sh
set -ae
. /etc/default/locale
USER=$1 LOGNAME=$1 SHELL=$(getent passwd "$1" | cut -d: -f7)
shift
cd "$HOME"
exec setpriv --reuid "$USER" --regid "$USER" --init-groups "$@"
END
# The login shell leads a session on the caller's terminal, as it would under sshd.
cat >/opt/test-host/log-in <<'END'
#!/bin/sh
chown "$1" /proc/self/fd/0
exec env -i TERM="$TERM" HOME="$(getent passwd "$1" | cut -d: -f6)" PATH=/usr/local/bin:/usr/bin:/bin \
  setsid --ctty --wait /opt/test-host/as-user "$1" sh -c 'exec "$SHELL" -l'
END
cat >/opt/test-host/serve-sftp <<'END'
#!/bin/sh
umask 022
exec env -i HOME="$(getent passwd "$1" | cut -d: -f6)" PATH=/usr/bin:/bin \
  /opt/test-host/as-user "$1" /usr/lib/openssh/sftp-server
END
chmod 755 /opt/test-host/{enter,as-user,log-in,serve-sftp} /usr/sbin/policy-rc.d

cp /usr/share/openssh/sshd_config /etc/ssh/sshd_config
echo 'HostKey /etc/ssh/ssh_host_ed25519_key' >/etc/ssh/sshd_config.d/host-key.conf
env -i PATH="$PATH" /opt/test-host/enter /usr/sbin/sshd -E /var/log/sshd.log </dev/null
# sshd writes this file once it listens.
until [ -s /run/sshd.pid ]; do sleep 0.005; done

# A new program, so that the passwords are in no process's environment. bash also reaps the host's orphans.
exec env -i /bin/bash --norc -c 'echo ready; read -r _' init
