from reflexion.terminal.output import Decoder


def test_streamed_text_is_the_same_wherever_the_chunks_end():
    data = "\x1b[1;31m失败\x1b[0m \x1b]8;;file:a\x1b\\link\x1b]8;;\x07 🙂\n".encode()
    for cut in range(len(data)):
        decoder = Decoder()
        assert decoder.decode(data[:cut]) + decoder.decode(data[cut:]) == "失败 link 🙂\n"
