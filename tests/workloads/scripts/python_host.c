// Embeds Python, and names some of its variables, so that the linker copies those into this program.
extern char PyCode_Type[], PyUnicode_Type[], PyBytes_Type[];
int Py_BytesMain(int count, char **words);

int main(int count, char **words)
{
	return PyCode_Type[0] && PyUnicode_Type[0] && PyBytes_Type[0] ? Py_BytesMain(count, words) : 1;
}
