#nullable enable
using System;
using System.Collections;
using System.Globalization;
using System.Linq;

namespace Zoneweave
{
    /// <summary>For generated code: values as text, for logs and debuggers.</summary>
    public static class Printing
    {
        /// <summary>A type's name, followed by the name and the value of each field in turn.</summary>
        public static string Fields(string type, params object?[] namesAndValues)
        {
            var fields = Enumerable.Range(0, namesAndValues.Length / 2)
                .Select(field => $"{namesAndValues[field * 2]} = {Text(namesAndValues[(field * 2) + 1])}");
            return namesAndValues.Length == 0 ? type : $"{type} {{ {string.Join(", ", fields)} }}";
        }

        internal static string Text(object? value) => value switch
        {
            null => "null",
            string text => $"\"{string.Concat(text.Select(Escape))}\"",
            CodePoint letter => Text(letter.ToString()),
            IDictionary map => $"[{string.Join(", ", map.Keys.Cast<object>().Select(key => Entry(map, key)))}]",
            IEnumerable items => $"[{string.Join(", ", items.Cast<object>().Select(Text))}]",
            _ => Convert.ToString(value, CultureInfo.InvariantCulture),
        };

        private static string Entry(IDictionary map, object key) => $"{Text(key)}: {Text(map[key])}";

        // A player's text cannot end its quotes, or start a line of a log.
        private static string Escape(char letter) =>
            char.IsControl(letter) || letter is '"' or '\\' ? $"\\u{(int)letter:x4}" : letter.ToString();
    }
}
