from tests.plugins.locators.entries import DLL, DLL_PATH, GUID, MSVC, files_in

SYM_PATH = f"msvc style.pdb/{GUID}1/msvc style.sym"
SYM = f"MODULE windows x86_64 {GUID}1 msvc style.pdb\nFUNC 1060 20 0 physics::from_breakpad()\n".encode()


def test_a_breakpad_file_stands_in_for_a_pdb_that_the_server_lacks(names, serve):
    assert list(names(MSVC, serve({DLL_PATH: DLL, SYM_PATH: SYM}).url)) == ["msvc style.dll!physics::from_breakpad()"]
    assert files_in("cache") == {DLL_PATH, SYM_PATH}


def test_a_breakpad_file_that_is_cut_off_is_not_kept(names, serve, said):
    server = serve({DLL_PATH: DLL, SYM_PATH: [SYM[:-3], SYM]})
    assert not any("from_breakpad" in name for name in names(MSVC, server.url))
    assert (files_in("cache"), "cut off" in said[0]) == ({DLL_PATH}, True)
    assert list(names(MSVC, server.url)) == ["msvc style.dll!physics::from_breakpad()"]


def test_a_breakpad_file_is_asked_for_in_lower_case_too(names, serve, write):
    write(DLL.replace(b"msvc style.pdb", b"Msvc Style.pdb"), "msvc style.dll")
    assert list(names(MSVC, serve({SYM_PATH: SYM}).url)) == ["msvc style.dll!physics::from_breakpad()"]
