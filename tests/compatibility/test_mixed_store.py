"""Nodes of this build and of release 0.1.0 share one store."""

import subprocess

import pytest

from harness import wait_for

BY_HAND = 'publish_interval = "1d"\nrestore_wait = "4s"'


@pytest.fixture
def make_old(make_peer, old_release):
    def make():
        node = make_peer(sharing=BY_HAND, installation=old_release, start=False)
        command = node.daemon_command()
        unknown = command.index("--kernel-log")
        node.daemon_command = (command[:unknown] + command[unknown + 2 :]).copy
        return node.start()

    return make


def publish(node, script):
    node.shell_job(script)
    node.preheat("cache", "sync")


def notes(node):
    return node.shell_job("ls $NOTES")["stdout"].split()


def test_each_reads_the_others_packs(make_old, make_peer, store):
    old, new = make_old(), make_peer(sharing=BY_HAND)
    for name, node in ("old", old), ("new", new):
        publish(node, f"cd $NOTES; date > {name}; head -c 20M /dev/urandom > {name}-large")
    for reader, writer in (old, new), (new, old):
        wait_for(lambda reader=reader: len(notes(reader)) == 4)
        subprocess.run(["diff", "-r", reader.cache("notes"), writer.cache("notes")], check=True)
    assert not list(store.glob("*/damaged.*"))


def test_the_old_release_keeps_a_tombstone_and_cannot_undo_it(make_old, make_peer, store):
    old, new = make_old(), make_peer(sharing=BY_HAND)
    publish(old, "echo bad > $NOTES/a")
    publish(new, "rm $NOTES/a")
    before = set(store.glob("*/*.pack"))
    for number in range(9):
        publish(old, f"echo more >> $NOTES/a; touch $NOTES/{number}")
    assert not before & set(store.glob("*/*.pack")), "it has compacted"
    assert notes(make_old()) == notes(make_peer()) == list("012345678")
    publish(new, "echo good > $NOTES/a")
    assert old.shell_job("cat $NOTES/a")["stdout"] == "good\n"


def test_the_old_release_cannot_undo_a_tools_clear(make_old, make_peer):
    old, new = make_old(), make_peer(sharing=BY_HAND)
    publish(old, "echo bad > $NOTES/a")
    new.preheat("cache", "clear", "--tool", "notes")
    publish(old, "true")
    assert notes(new) == []
    old.installation = new.installation  # A new client, and the old daemon.
    assert "too old" in old.preheat("cache", "clear", "--tool", "notes", status=3).stderr
    assert notes(old) == ["a"]
