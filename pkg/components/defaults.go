package components

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Decode reads settings as a role made by [Describe] does, with the defaults of
// those left out filled in. It does not validate them.
func Decode[S any](raw json.RawMessage) (S, error) {
	var settings S
	if err := json.Unmarshal(raw, &settings); err != nil {
		return settings, err
	}
	// Only the JSON can tell a zero that was given from one that was left out.
	var given any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&given); err != nil {
		return settings, err
	}
	fillDefaults(reflect.ValueOf(&settings).Elem(), given)
	return settings, nil
}

func fillDefaults(v reflect.Value, given any) {
	members, _ := given.(map[string]any)
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			fillDefaults(v.Elem(), given)
		}
	case reflect.Slice:
		items, _ := given.([]any)
		for i := range min(v.Len(), len(items)) {
			fillDefaults(v.Index(i), items[i])
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			entry := reflect.New(v.Type().Elem()).Elem()
			entry.Set(v.MapIndex(key))
			fillDefaults(entry, members[key.String()])
			v.SetMapIndex(key, entry)
		}
	case reflect.Struct:
		for _, setting := range settingsOf(v.Type()) {
			field, err := v.FieldByIndexErr(setting.Index)
			if err != nil {
				continue // it lies in an embedded pointer that is nil
			}
			if text, ok := setting.Tag.Lookup("default"); ok && members[setting.Name] == nil {
				_ = json.Unmarshal(literal(setting.Type, text), field.Addr().Interface()) // literal has tried this
			} else {
				fillDefaults(field, members[setting.Name])
			}
		}
	}
}
